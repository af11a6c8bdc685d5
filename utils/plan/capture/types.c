#include "utils/plan/capture/types.h"

#include <ctype.h>
#include <dwarf.h>

#include "utils/base/text.h"

/* Fields past this are not worth copying at every call. */
#define FIELD_REACH 256
#define POINTER_SEARCH_DEPTH 8

struct type_summary type_within(const struct type_reader *reader, const struct type_summary *type)
{
	Dwarf_Die entry = type->entry;

	return type_summarise(reader->classes, &entry, reader->convention->word_size);
}

struct type_summary type_of_member(const struct type_reader *reader, const struct member *member)
{
	Dwarf_Die entry = member->entry;

	return type_summarise(reader->classes, &entry, reader->convention->word_size);
}

static int tag_of(const struct type_summary *type)
{
	Dwarf_Die entry = type->entry;

	return dwarf_tag(&entry);
}

bool type_is_array(const struct type_summary *type)
{
	return type->class == TYPE_AGGREGATE && tag_of(type) == DW_TAG_array_type;
}

/* libc++ keeps its classes in a namespace with a number, such as std::__1. */
static bool is_of_libcxx(const struct type_summary *type)
{
	Dwarf_Die entry = type->entry;
	AUTO_FREE Dwarf_Die *scopes = NULL;
	const char *name =
		dwarf_getscopes_die(&entry, &scopes) > 1 ? dwarf_diename(&scopes[1]) : "";

	return name && (text_starts_with(name, "__ndk") ||
			(text_starts_with(name, "__") && isdigit((unsigned char)name[2])));
}

static void describe_std_string(const struct type_reader *reader, const struct type_summary *type,
				struct capture_item *item)
{
	uint8_t word = (uint8_t)reader->convention->word_size;
	Dwarf_Die entry = type->entry;
	bool is_declared = dwarf_hasattr(&entry, DW_AT_declaration);

	item->type = VALUE_STD_STRING;
	item->length_at = word;
	if (is_declared ? is_of_libcxx(type) : type->size == 3U * word) {
		item->text_form = TEXT_LIBCXX;
		item->pointer_at = 2 * word;
		item->type_size = 3 * word;
	} else {
		/* The string of libstdc++'s older ABI is only a pointer. */
		item->text_form = type->size > word ? TEXT_COUNTED : TEXT_OBJECT;
		item->type_size = type->size > word ? 2 * word : word;
	}
}

/* Of the first one inside it, or -1. */
static int64_t offset_of_pointer(const struct type_reader *reader, const struct type_summary *type,
				 int depth)
{
	AUTO_VEC member_vec members = { 0 };

	if (type->class == TYPE_POINTER || type->class == TYPE_STRING)
		return 0;
	if (depth < POINTER_SEARCH_DEPTH)
		type_read_members(reader->classes, type, &members);
	VEC_FOR_EACH (member, &members) {
		AUTO_TYPE inner = type_of_member(reader, member);
		int64_t offset = offset_of_pointer(reader, &inner, depth + 1);

		if (offset >= 0)
			return member->offset + offset;
	}
	return -1;
}

/* For a class of two members: one that holds the pointer, and the length. */
static bool describe_counted(const struct type_reader *reader, const struct type_summary *type,
			     uint32_t offset, struct capture_item *item)
{
	uint32_t word = reader->convention->word_size;
	AUTO_VEC member_vec members = { 0 };

	type_read_members(reader->classes, type, &members);
	if (members.count != 2 || type->size > 3 * word)
		return false;
	for (size_t i = 0; i < 2; i++) {
		AUTO_TYPE length = type_of_member(reader, &members.items[i]);
		AUTO_TYPE holder = type_of_member(reader, &members.items[!i]);
		int64_t pointer_at = offset_of_pointer(reader, &holder, 0);

		if (length.class != TYPE_INTEGER || length.size != word || pointer_at < 0)
			continue;
		item->type = VALUE_STRING;
		item->text_form = TEXT_COUNTED;
		item->pointer_at = (uint8_t)(offset + members.items[!i].offset + pointer_at);
		item->length_at = (uint8_t)(offset + members.items[i].offset);
		item->type_size = offset + type->size;
		return true;
	}
	return false;
}

static bool describe_rust_string(const struct type_reader *reader, const struct type_summary *type,
				 struct capture_item *item)
{
	AUTO_VEC member_vec members = { 0 };

	type_read_members(reader->classes, type, &members);
	if (members.count != 1 || strcmp(members.items->name, "vec") != 0)
		return false;
	AUTO_TYPE bytes = type_of_member(reader, members.items);

	return text_starts_with(bytes.name, "Vec<u8") &&
	       describe_counted(reader, &bytes, members.items->offset, item);
}

static bool describe_string(const struct type_reader *reader, const struct type_summary *type,
			    struct capture_item *item)
{
	static const char *const views[] = { "&str", "&mut str", "StringRef" };
	bool is_view = text_starts_with(type->name, "basic_string_view<char,") ||
		       text_starts_with(type->name, "alloc::boxed::Box<str,");

	if (type->class != TYPE_AGGREGATE)
		return false;
	for (size_t i = 0; i < COUNT_OF(views); i++)
		is_view |= !strcmp(type->name, views[i]);
	if (is_view)
		return describe_counted(reader, type, 0, item);
	if (!strcmp(type->name, "String"))
		return describe_rust_string(reader, type, item);
	if (text_starts_with(type->name, "basic_string<char,")) {
		describe_std_string(reader, type, item);
		return true;
	}
	if (!type_is_array(type))
		return false;
	AUTO_TYPE element = type_within(reader, type);

	if (element.class != TYPE_CHARACTER)
		return false;
	item->type = VALUE_STRING;
	item->text_form = TEXT_ARRAY;
	return true;
}

/* Those of the C and C++ libraries' own, which would only bury the program's values. */
static bool is_reserved(const char *name)
{
	return name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
}

/* The fields that one value may still take, and how far into its bytes they reach. */
struct field_room {
	size_t count;
	uint32_t end;
};

static struct capture_item bare_item(const struct type_reader *reader,
				     const struct type_summary *type)
{
	static const enum value_type shown_as[] = {
		[TYPE_INTEGER] = VALUE_DECLARED, [TYPE_CHARACTER] = VALUE_CHAR,
		[TYPE_ENUMERATION] = VALUE_ENUM, [TYPE_POINTER] = VALUE_POINTER,
		[TYPE_STRING] = VALUE_STRING,	 [TYPE_FLOAT] = VALUE_FLOAT,
		[TYPE_AGGREGATE] = VALUE_STRUCT,
	};
	struct capture_item item = { .type = shown_as[type->class],
				     .size = (uint8_t)MIN(type->size, 8),
				     .is_signed = type->class == TYPE_INTEGER && type->is_signed,
				     .type_name = copy_prefix(type->name, strcspn(type->name, "<")),
				     .type_size = type->size };

	if (type->class == TYPE_FLOAT && type->size > sizeof(double))
		item.size = type->has_long_double && reader->convention->has_x87 ? X87_SIZE : 16;
	if (type_is_wide_integer(type))
		item.type = VALUE_STRUCT;
	if (item.type == VALUE_STRUCT)
		item.size = type->integer_eighths || type->float_size || type->goes_by_reference ||
			    type->has_members;
	/* A pointer to a member function has a second word. */
	if (type->class == TYPE_POINTER || describe_string(reader, type, &item))
		item.size = (uint8_t)reader->convention->word_size;
	VEC_APPEND(&item.enumerators, type->enumerators.items, type->enumerators.count);
	return item;
}

static void add_fields(const struct type_reader *reader, const struct type_summary *type,
		       uint32_t offset, struct capture_item *item, struct field_room *room,
		       int depth);

static bool add_field(const struct type_reader *reader, const struct type_summary *type,
		      struct member member, struct capture_item *outer, struct field_room *room,
		      int depth)
{
	/* Reading a device's register may change it. */
	if (!room->count || type->is_volatile || type->class == TYPE_VOID ||
	    member.offset >= FIELD_REACH || (type_is_array(type) && !type->size) ||
	    member.first_bit + member.bit_count > 64 ||
	    (member.bit_count && type_is_wide_integer(type)))
		return false;
	struct capture_item field = bare_item(reader, type);
	uint32_t size =
		member.bit_count ? (member.first_bit + member.bit_count + 7U) / 8 : field.type_size;

	field.offset = member.offset;
	field.first_bit = member.first_bit;
	field.bit_count = member.bit_count;
	if (field.type == VALUE_DECLARED)
		field.type = field.is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
	if (field.type == VALUE_STRUCT)
		add_fields(reader, type, member.offset, &field, room, depth + 1);
	else
		room->end = MAX(room->end, member.offset + MIN(size, FIELD_REACH));
	room->count -= !field.fields.count;
	VEC_PUSH(&outer->fields, field);
	bytes_put_string(&outer->field_names, member.name);
	return true;
}

static void add_elements(const struct type_reader *reader, const struct type_summary *type,
			 uint32_t offset, struct capture_item *item, struct field_room *room,
			 int depth)
{
	AUTO_TYPE element = type_within(reader, type);

	for (uint32_t at = 0; element.size && at < type->size && !item->has_more_fields;
	     at += element.size)
		item->has_more_fields = !add_field(
			reader, &element, (struct member){ .name = "", .offset = offset + at },
			item, room, depth);
}

static void add_fields(const struct type_reader *reader, const struct type_summary *type,
		       uint32_t offset, struct capture_item *item, struct field_room *room,
		       int depth)
{
	AUTO_VEC member_vec members = { 0 };

	if (depth < FIELD_DEPTH_LIMIT && type_is_wide_integer(type)) {
		struct type_summary half = { .class = TYPE_INTEGER,
					     .size = sizeof(uint64_t),
					     .name = "" };

		add_field(reader, &half, (struct member){ .name = "low", .offset = offset }, item,
			  room, depth);
		half.is_signed = type->is_signed;
		item->has_more_fields =
			!add_field(reader, &half,
				   (struct member){ .name = "high", .offset = offset + half.size },
				   item, room, depth);
		return;
	}
	if (depth >= FIELD_DEPTH_LIMIT || is_reserved(type->name) || type->has_unsure_fields)
		return;
	if (type_is_array(type))
		add_elements(reader, type, offset, item, room, depth);
	type_read_members(reader->classes, type, &members);
	VEC_FOR_EACH (member, &members) {
		/* Only the program knows which member of a union holds a value. */
		if (member->is_in_union ||
		    (is_reserved(member->name) && !isdigit(member->name[2]))) {
			item->has_more_fields = true;
			continue;
		}
		AUTO_TYPE inner = type_of_member(reader, member);
		struct member placed = *member;

		placed.offset += offset;
		if (is_reserved(placed.name))
			placed.name = ""; /* __0 and so on, in Rust's tuples */
		if (!add_field(reader, &inner, placed, item, room, depth)) {
			item->has_more_fields = true;
			return;
		}
	}
}

static void describe_target(const struct type_reader *reader, const struct type_summary *type,
			    struct capture_item *item)
{
	AUTO_TYPE target = type_within(reader, type);
	struct field_room room = { reader->field_limit, 0 };

	if (target.class != TYPE_AGGREGATE || target.is_volatile || type_is_array(&target))
		return;
	item->is_indirect = describe_string(reader, &target, item);
	if (item->is_indirect)
		return;
	add_fields(reader, &target, 0, item, &room, 0);
	item->type_size = room.end;
	if (!room.end)
		capture_items_free(&item->fields);
}

struct capture_item item_of_type(const struct type_reader *reader, const struct type_summary *type)
{
	struct capture_item item = bare_item(reader, type);
	struct field_room room = { reader->field_limit, 0 };

	if (item.type == VALUE_STRUCT)
		add_fields(reader, type, 0, &item, &room, 0);
	if (item.type == VALUE_POINTER && reader->field_limit &&
	    tag_of(type) != DW_TAG_ptr_to_member_type)
		describe_target(reader, type, &item);
	return item;
}
