#include "utils/plan/capture/named.h"

#include <ctype.h>

#include "utils/base/text.h"
#include "utils/plan/capture/spec.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define RESULT_NAME "retval"

/* `before` is as for place_aggregate(). */
static struct placed_value place_value(const struct calling_convention *convention,
				       const struct type_summary *type, struct value_place place,
				       const struct argument_cursor *before)
{
	struct placed_value value = { .type = type, .place = place };

	if ((type->class == TYPE_AGGREGATE || type_is_wide_integer(type)) &&
	    (type->integer_eighths || type->float_size || type->goes_by_reference ||
	     type->has_members))
		value.aggregate = convention->place_aggregate(before, type);
	if (value.aggregate.is_indirect)
		value.place = value.aggregate.pieces[0];
	return value;
}

static struct placed_value place_parameter(const struct calling_convention *convention,
					   const struct type_summary *type,
					   struct argument_cursor *cursor)
{
	struct argument_cursor before = *cursor;
	struct type_summary word = { .class = TYPE_INTEGER,
				     .size = convention->word_size,
				     .alignment = convention->word_size,
				     .integer_eighths = 1 };
	struct aggregate_place halves = { .piece_size = word.size, .piece_count = 2 };

	if (!type->goes_as_two_words)
		return place_value(convention, type, convention->place_argument(cursor, type),
				   &before);
	for (size_t i = 0; i < halves.piece_count; i++)
		halves.pieces[i] = convention->place_argument(cursor, &word);
	return (struct placed_value){ type, halves.pieces[0], halves, 0 };
}

struct placed_signature signature_place(const struct signature *signature,
					const struct calling_convention *convention,
					size_t field_limit)
{
	struct placed_signature placed = { .reader = { signature->classes, convention,
						       field_limit } };
	struct argument_cursor cursor = { 0 };
	uint32_t integers = 0;

	placed.result = place_value(convention, &signature->result,
				    convention->place_result(&cursor, &signature->result), NULL);
	VEC_FOR_EACH (type, &signature->parameters) {
		struct placed_value value = place_parameter(convention, type, &cursor);

		if (!value.place.is_in_floats &&
		    value.place.offset + 16 > CAPTURE_WORD_LIMIT * convention->word_size)
			break;
		VEC_PUSH(&placed.parameters, value);
		if (type->class != TYPE_FLOAT && integers < UINT8_MAX)
			VEC_LAST(&placed.parameters).argument = (uint8_t)++integers;
	}
	return placed;
}

struct capture_item item_of_value(const struct type_reader *reader, struct placed_value value)
{
	struct capture_item item = item_of_type(reader, value.type);

	item.place = value.place;
	item.aggregate = value.aggregate;
	item.is_indirect |= value.aggregate.is_indirect;
	item.argument = value.argument;
	return item;
}

/* N for argN, else 0. */
static unsigned long argument_number(const char *name, const char *prefix)
{
	const char *digits = strncasecmp(name, prefix, strlen(prefix)) ? "" : name + strlen(prefix);

	return isdigit((unsigned char)*digits) ? strtoul(digits, NULL, 10) ?: ULONG_MAX : 0;
}

bool spec_is_named(const char *spec)
{
	size_t length = strspn(spec, NAME_CHARACTERS);
	bool is_positional =
		argument_number(spec, "arg") || argument_number(spec, "fparg") ||
		(length == strlen(RESULT_NAME) && !strncasecmp(spec, RESULT_NAME, length));

	return !is_positional || (spec[length] && strchr("-.[", spec[length]));
}

struct step {
	const char *name; /* NULL for an index */
	size_t length;
	uint32_t index;
};

/* False at the end of the steps, or at a mistake. */
static bool take_step(const char **text, struct step *step)
{
	size_t skipped = text_starts_with(*text, "->") ? 2 : **text == '.';
	char *end;

	*step = (struct step){ *text + skipped, strspn(*text + skipped, NAME_CHARACTERS), 0 };
	if (skipped && step->length) {
		*text = step->name + step->length;
		return true;
	}
	if (**text != '[' || !isdigit((unsigned char)(*text)[1]))
		return false;
	unsigned long index = strtoul(*text + 1, &end, 10);

	if (*end != ']' || index > UINT16_MAX)
		return false;
	*step = (struct step){ .index = (uint32_t)index };
	*text = end + 1;
	return true;
}

static struct error *parse_format(const char *format, const struct calling_convention *convention,
				  struct capture_item *item)
{
	AUTO_FREE char *spec = format_string("arg1%s", format);
	enum spec_role role;

	TRY(spec_parse(spec, convention, &role, item));
	if (item->type == VALUE_STRUCT || item->names_place)
		return error_new(
			"a name already gives the type and the place; leave out /t and %%");
	return NULL;
}

struct error *named_spec_check(const char *spec, const struct calling_convention *convention)
{
	__attribute__((cleanup(capture_item_free))) struct capture_item item = { 0 };
	const char *name = spec + strspn(spec, "*"), *rest = name + strspn(name, NAME_CHARACTERS);

	for (struct step step; rest != name && take_step(&rest, &step);)
		;
	if (rest == name || (*rest && *rest != '/'))
		return error_new("'%s' is left over; write a spec like req->items[2].id/x", rest);
	return parse_format(rest, convention, &item);
}

static const struct placed_value *find_value(const struct placed_signature *signature,
					     const char *spec)
{
	const char *start = spec + strspn(spec, "*");
	AUTO_FREE char *name = copy_prefix(start, strspn(start, NAME_CHARACTERS));

	if (!strcmp(name, RESULT_NAME))
		return signature->result.type->class == TYPE_VOID ? NULL : &signature->result;
	VEC_FOR_EACH (value, &signature->parameters) {
		if (!strcmp(value->type->label, name) ||
		    (value->argument && argument_number(name, "arg") == value->argument))
			return value;
	}
	return NULL;
}

bool named_spec_applies(const struct placed_signature *signature, const char *spec)
{
	return find_value(signature, spec);
}

/* How far a spec has been followed. */
struct way {
	const struct type_reader *reader;
	struct type_summary type;
	uint32_t offset;
	u32_vec path;
	struct member member; /* if that is what it has come to */
};

static void way_free(struct way *way)
{
	type_release(&way->type);
	VEC_FREE(&way->path);
}

static void move(struct way *way, struct type_summary type, uint32_t distance)
{
	*(way->path.count ? &VEC_LAST(&way->path) : &way->offset) += distance;
	type_release(&way->type);
	way->type = type;
	way->member = (struct member){ 0 };
}

static bool is_pointer(const struct type_summary *type)
{
	return type->class == TYPE_POINTER || type->class == TYPE_STRING;
}

static struct error *go_to_element(struct way *way, uint32_t index)
{
	if (!is_pointer(&way->type) && !type_is_array(&way->type))
		return error_new("that is neither a pointer nor an array; leave out the * or []");
	if (is_pointer(&way->type))
		VEC_PUSH(&way->path, 0);
	struct type_summary element = type_within(way->reader, &way->type);

	move(way, element, index * element.size);
	if (element.class == TYPE_VOID)
		return error_new("it points at void; give it a format such as /s or /p instead");
	if (way->path.count > PATH_LIMIT)
		return error_new("it follows over %d pointers; start nearer", PATH_LIMIT);
	return NULL;
}

static struct error *go_to_member(struct way *way, struct step step)
{
	AUTO_FREE char *name = copy_prefix(step.name, step.length);
	AUTO_FREE char *in_tuple = format_string("__%s", name);
	struct near_names near = { .typed = name };
	AUTO_VEC member_vec members = { 0 };

	if (is_pointer(&way->type))
		TRY(go_to_element(way, 0));
	type_read_members(way->reader->classes, &way->type, &members);
	/* From the last, since a class's own members hide those of its bases. */
	for (size_t i = members.count; i--;) {
		const struct member *member = &members.items[i];

		if (!strcmp(member->name, name) || !strcmp(member->name, in_tuple)) {
			move(way, type_of_member(way->reader, member), member->offset);
			way->member = *member;
			return NULL;
		}
		near_names_offer(&near, member->name);
	}
	AUTO_FREE char *list = near_names_list(&near, "");
	const char *type = *way->type.name ? way->type.name : "its type";

	if (!members.count)
		return error_new("the DWARF gives %s no members; check the spec", type);
	return error_new("%s has no member '%s'; did you mean %s?", type, name,
			 list ?: members.items->name);
}

static struct error *apply_format(const struct way *way, const char *format,
				  struct capture_item *item)
{
	struct capture_item asked;
	bool has_bits = strpbrk(format, "123456789");

	error_free(parse_format(format, way->reader->convention, &asked));
	if (item_is_string(&asked) && item_is_string(item)) {
		capture_item_free(&asked);
		return NULL;
	}
	if (item_is_string(&asked) && type_is_array(&way->type)) {
		asked = (struct capture_item){ .type = VALUE_STRING,
					       .size = asked.size,
					       .text_form = TEXT_ARRAY,
					       .type_size = way->type.size };
	} else if (!has_bits && !item_is_string(&asked) && way->type.class != TYPE_AGGREGATE) {
		asked.size = item->size;
	}
	capture_item_free(item);
	*item = asked;
	if (item_is_string(item) && !is_pointer(&way->type) && way->type.size != item->size &&
	    !type_is_array(&way->type))
		return error_new("that is no string; leave out the format");
	return NULL;
}

static bool follows_pointer(const struct capture_item *item)
{
	return item->path.count || item->is_indirect ||
	       (item->type == VALUE_POINTER && item->fields.count) ||
	       (item_is_string(item) && item->text_form == TEXT_POINTER);
}

/* Of what the way has come to. */
static struct error *describe(struct way *way, const char *format, struct capture_item *item)
{
	*item = item_of_type(way->reader, &way->type);
	if (item->type == VALUE_DECLARED)
		item->type = item->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
	if (*format)
		TRY(apply_format(way, format, item));
	item->first_bit = way->member.first_bit;
	item->bit_count = way->member.bit_count;
	item->offset = way->offset;
	VEC_APPEND(&item->path, way->path.items, way->path.count);
	return NULL;
}

static struct error *no_such_value(const struct placed_signature *signature)
{
	AUTO_FREE char *names = NULL;

	VEC_FOR_EACH (value, &signature->parameters) {
		AUTO_FREE char *earlier = names;

		names = format_string("%s%s%s", earlier ?: "", earlier ? ", " : "",
				      value->type->label);
	}
	return error_new("there is no such parameter; it has %s", names ?: "none");
}

struct error *named_spec_resolve(const struct placed_signature *signature, const char *spec,
				 bool is_output, struct capture_item *out)
{
	const struct placed_value *value = find_value(signature, spec);
	size_t stars = strspn(spec, "*");
	const char *steps = spec + stars + strspn(spec + stars, NAME_CHARACTERS), *rest = steps;

	if (!value)
		return no_such_value(signature);
	__attribute__((cleanup(way_free))) struct way way = { &signature->reader,
							      .type = *value->type };

	way.type.enumerators = (enumerator_vec){ 0 };
	VEC_APPEND(&way.type.enumerators, value->type->enumerators.items,
		   value->type->enumerators.count);
	if (value->aggregate.is_indirect)
		VEC_PUSH(&way.path, 0);
	for (struct step step; take_step(&rest, &step);)
		TRY(step.name ? go_to_member(&way, step) : go_to_element(&way, step.index));
	for (size_t i = 0; i < stars; i++)
		TRY(go_to_element(&way, 0));
	if (value->type->has_unsure_fields && rest != steps)
		return error_new("rustc may pass its fields anywhere; take it by reference");
	TRY(describe(&way, rest, out));
	out->is_of_result = value == &signature->result;
	/* Of an `int *count`, it is the number that is wanted. */
	if (is_output && !out->is_of_result && !follows_pointer(out)) {
		if (!is_pointer(&way.type))
			return error_new(
				"a call cannot change it, so -R has nothing to show; use -A");
		capture_item_free(out);
		*out = (struct capture_item){ 0 };
		TRY(go_to_element(&way, 0));
		TRY(describe(&way, rest, out));
	}
	out->place = value->place;
	out->aggregate = value->aggregate;
	out->argument = rest == steps && !stars ? value->argument : 0;
	out->expression = copy_string(spec);
	return NULL;
}
