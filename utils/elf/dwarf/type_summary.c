#include "utils/elf/dwarf/type_summary.h"

#include "utils/elf/dwarf/dwarf_entries.h"

/* Nothing larger goes in registers. */
#define LARGEST_EXAMINED 64
#define LARGEST_ALIGNMENT 4096
#define TYPE_BUDGET 4096
#define DW_ATE_GNU_complex_integer DW_ATE_lo_user

/* Through typedefs and qualifiers. False for void. */
static bool type_of(Dwarf_Die *entry, Dwarf_Die *type, const char **name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die named;

	if (!dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), &named) ||
	    dwarf_peel_type(&named, type) != 0)
		return false;
	if (name)
		*name = dwarf_diename(type)					?:
				(is_class(type) ? NULL : dwarf_diename(&named)) ?:
										  "";
	return true;
}

/* Whether it has a type that type_of() cannot reach, which is not to be taken for void. */
static bool lacks_type(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	return dwarf_attr_integrate(entry, DW_AT_type, &attribute) &&
	       (!dwarf_formref_die(&attribute, &type) || dwarf_peel_type(&type, &type) < 0);
}

static uint32_t size_of(Dwarf_Die *type, uint32_t word_size)
{
	Dwarf_Word size;
	Dwarf_Die target;

	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		return word_size << (type_of(type, &target, NULL) &&
				     dwarf_tag(&target) == DW_TAG_subroutine_type);
	if (dwarf_aggregate_size(type, &size))
		return dwarf_tag(type) == DW_TAG_array_type ? 0 : word_size;
	return (uint32_t)MIN(size, UINT16_MAX);
}

static bool is_reference(Dwarf_Die *type)
{
	return dwarf_tag(type) == DW_TAG_reference_type ||
	       dwarf_tag(type) == DW_TAG_rvalue_reference_type;
}

/* The tag of the method's only parameter if that is a reference to the class, or else 0. */
static int reference_taken(Dwarf_Die *method, Dwarf_Die *class)
{
	int tag = 0;

	FOR_EACH_CHILD (parameter, method) {
		Dwarf_Die type, target;

		if (dwarf_hasattr(parameter, DW_AT_artificial))
			continue;
		if (tag || dwarf_tag(parameter) != DW_TAG_formal_parameter ||
		    !type_of(parameter, &type, NULL) || !is_reference(&type) ||
		    !type_of(&type, &target, NULL) ||
		    dwarf_dieoffset(&target) != dwarf_dieoffset(class))
			return 0;
		tag = dwarf_tag(&type);
	}
	return tag;
}

/*
 * By a destructor or a copying or moving constructor of the class's own, or by having no such
 * constructor left. gcc does not state the consequence.
 */
static bool prevents_copying(Dwarf_Die *class)
{
	const char *class_name = dwarf_diename(class) ?: "";
	size_t length = strcspn(class_name, "<");
	bool lost_constructor = false, has_constructor = false;

	FOR_EACH_CHILD (method, class) {
		if (dwarf_tag(method) != DW_TAG_subprogram ||
		    dwarf_hasattr(method, DW_AT_artificial))
			continue;
		const char *name = dwarf_diename(method) ?: "";
		bool is_deleted = dwarf_hasattr(method, DW_AT_deleted);
		bool copies = strlen(name) == length && !strncmp(name, class_name, length) &&
			      reference_taken(method, class);

		if ((copies || *name == '~') && !is_deleted &&
		    number_of(method, DW_AT_defaulted) != DW_DEFAULTED_in_class)
			return true;
		has_constructor |= copies && !is_deleted;
		/* Declaring a moving assignment deletes the implicit ones. */
		lost_constructor |=
			copies || (!strcmp(name, "operator=") &&
				   reference_taken(method, class) == DW_TAG_rvalue_reference_type);
	}
	return lost_constructor && !has_constructor;
}

static bool is_complex(uint64_t encoding)
{
	return encoding == DW_ATE_complex_float || encoding == DW_ATE_GNU_complex_integer;
}

/* 0 unless an attribute gives it. */
static uint32_t alignment_of(Dwarf_Die *entry)
{
	uint32_t alignment = (uint32_t)number_of(entry, DW_AT_alignment);

	return MIN(alignment & -alignment, LARGEST_ALIGNMENT);
}

enum scalar_kind { SCALAR_INTEGER, SCALAR_FLOAT, SCALAR_LONG_DOUBLE, SCALAR_VECTOR };

struct examination {
	struct type_summary *summary;
	struct class_index *classes;
	uint32_t word_size;
	enum scalar_kind float_kind; /* of the last float */
	bool is_mixed;
	bool has_fields;
	unsigned budget; /* of types to look at */
};

/* What a type tells the one that holds it. */
struct shape {
	uint32_t alignment; /* by its members */
	uint32_t declared_alignment; /* by its own attribute too */
	uint32_t floats; /* side by side */
};

/* ARM, which is the 32-bit machine, aligns nothing further than a double. */
static uint32_t natural_alignment(const struct examination *state, uint32_t size)
{
	return MIN(MAX(size & -size, 1), state->word_size == 4 ? 8 : LARGEST_ALIGNMENT);
}

static struct shape add_scalar(struct examination *state, uint32_t offset, uint32_t size,
			       enum scalar_kind kind)
{
	struct type_summary *summary = state->summary;
	uint8_t eighths =
		offset < 16 && size ? 1 << offset / 8 | 1 << MIN(offset + size - 1, 15) / 8 : 0;
	uint32_t alignment = natural_alignment(state, size);

	if (kind == SCALAR_INTEGER) {
		state->is_mixed = true;
		summary->integer_eighths |= eighths;
		return (struct shape){ alignment, alignment, 0 };
	}
	state->is_mixed |= summary->float_size &&
			   (summary->float_size != size ||
			    (state->float_kind == SCALAR_VECTOR) != (kind == SCALAR_VECTOR));
	state->float_kind = kind;
	summary->float_size = size;
	if (kind == SCALAR_LONG_DOUBLE)
		summary->has_long_double = true;
	else if (size <= 8)
		summary->float_eighths |= eighths;
	else
		summary->wide_float_size = MAX(summary->wide_float_size, size);
	return (struct shape){ alignment, alignment, 1 };
}

/* Only the name tells x87's format from IEEE's. */
static bool is_long_double(Dwarf_Die *type, uint32_t size)
{
	return size > sizeof(double) && !strstr(dwarf_diename(type) ?: "", "128");
}

static struct shape examine_scalar(struct examination *state, Dwarf_Die *type, uint32_t offset)
{
	uint64_t encoding = number_of(type, DW_AT_encoding);
	uint32_t size = size_of(type, state->word_size);
	uint32_t parts = is_complex(encoding) || (dwarf_tag(type) == DW_TAG_ptr_to_member_type &&
						  size > state->word_size) ?
				 2 :
				 1;
	enum scalar_kind kind =
		dwarf_hasattr(type, DW_AT_GNU_vector) ? SCALAR_VECTOR : SCALAR_INTEGER;
	struct shape shape;

	size /= parts;
	if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
		kind = is_long_double(type, size) ? SCALAR_LONG_DOUBLE : SCALAR_FLOAT;
	shape = add_scalar(state, offset, size, kind);
	if (parts == 2)
		shape.floats += add_scalar(state, offset + size, size, kind).floats;
	state->summary->is_misaligned |= offset % shape.alignment != 0;
	return shape;
}

static struct shape examine(struct examination *state, Dwarf_Die *type, uint32_t offset, int depth);

static uint32_t first_bit_of(Dwarf_Die *member, uint32_t type_size)
{
	/* The older attribute counts from the top of a whole unit. */
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		return 8 * type_size - (uint32_t)number_of(member, DW_AT_bit_size) -
		       (uint32_t)number_of(member, DW_AT_bit_offset);
	return (uint32_t)number_of(member, DW_AT_data_bit_offset);
}

static struct shape examine_bit_field(struct examination *state, Dwarf_Die *member, Dwarf_Die *type,
				      uint32_t offset)
{
	uint32_t size = size_of(type, state->word_size),
		 bits = (uint32_t)number_of(member, DW_AT_bit_size);
	uint32_t first = first_bit_of(member, size);

	add_scalar(state, offset + first / 8, (first % 8 + bits + 7) / 8, SCALAR_INTEGER);
	return (struct shape){ natural_alignment(state, size), natural_alignment(state, size), 0 };
}

/* Of the members so far. DWARF does not say what is packed, but the layout may show it. */
struct alignments {
	uint32_t of_types, of_attributes, of_bit_fields;
	bool is_packed;
};

static void add_alignments(struct alignments *all, Dwarf_Die *member, struct shape shape)
{
	uint64_t start = number_of(member, DW_AT_data_member_location);

	all->of_types = MAX(all->of_types, shape.declared_alignment);
	if (alignment_of(member) && start % alignment_of(member) == 0)
		all->of_attributes = MAX(all->of_attributes, alignment_of(member));
	if (dwarf_hasattr(member, DW_AT_bit_size))
		all->of_bit_fields = MAX(all->of_bit_fields, shape.alignment);
	else
		all->is_packed |= start % shape.declared_alignment != 0;
}

static struct shape shape_of_class(Dwarf_Die *class, struct alignments all, uint32_t floats)
{
	bool is_packed = all.is_packed || number_of(class, DW_AT_byte_size) % all.of_types;
	uint32_t alignment = MAX(is_packed ? 1 : all.of_types, all.of_attributes);

	/* gcc passes even a packed struct as aligned as the types of its bit-fields. */
	return (struct shape){ MAX(alignment, all.of_bit_fields),
			       MAX(alignment, alignment_of(class)), floats };
}

static struct shape examine_class(struct examination *state, Dwarf_Die *class, uint32_t offset,
				  int depth)
{
	uint64_t convention = number_of(class, DW_AT_calling_convention);
	bool *goes_by_reference = &state->summary->goes_by_reference;
	struct alignments alignments = { .of_types = 1 };
	uint32_t floats = 0;
	Dwarf_Die type;

	*goes_by_reference |= convention == DW_CC_pass_by_reference ||
			      dwarf_hasattr(class, DW_AT_declaration) ||
			      dwarf_hasattr(class, DW_AT_containing_type) ||
			      (!convention && prevents_copying(class));
	FOR_EACH_CHILD (child, class) {
		int tag = dwarf_tag(child);
		uint32_t start = offset + (uint32_t)number_of(child, DW_AT_data_member_location);
		struct shape member;

		if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			state->summary->is_unreadable |=
				!dwarf_hasattr(child, DW_AT_declaration) && lacks_type(child);
		if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && depth < NESTING_LIMIT)
			member = examine_class(state, child, offset, depth + 1);
		else if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
			 dwarf_hasattr(child, DW_AT_declaration) || !type_of(child, &type, NULL))
			continue;
		else if (dwarf_hasattr(child, DW_AT_bit_size))
			member = examine_bit_field(state, child, &type, start);
		else
			member = examine(state, &type, start, depth + 1);
		state->has_fields |= tag == DW_TAG_member;
		add_alignments(&alignments, child, member);
		floats = dwarf_tag(class) == DW_TAG_union_type ? MAX(floats, member.floats) :
								 floats + member.floats;
	}
	return shape_of_class(class, alignments, floats);
}

static struct shape examine(struct examination *state, Dwarf_Die *type, uint32_t offset, int depth)
{
	class_index_complete(state->classes, type);
	uint32_t size = size_of(type, state->word_size);
	struct shape shape = { 1, 1, 0 };
	Dwarf_Die element;

	if (depth > NESTING_LIMIT || !state->budget)
		return shape;
	state->budget--;
	/* A stub that is left stands for a type unit that was not found. */
	state->summary->is_unreadable |= dwarf_hasattr(type, DW_AT_signature) ||
					 (dwarf_tag(type) == DW_TAG_array_type && lacks_type(type));
	if (is_class(type)) {
		shape = examine_class(state, type, offset, depth);
	} else if (dwarf_tag(type) == DW_TAG_array_type && !dwarf_hasattr(type, DW_AT_GNU_vector) &&
		   type_of(type, &element, NULL)) {
		uint32_t step = MAX(size_of(&element, state->word_size), 1);

		for (uint32_t at = 0; at < MIN(size, LARGEST_EXAMINED); at += step)
			shape = examine(state, &element, offset + at, depth + 1);
		shape.floats *= size / step;
	} else {
		shape = examine_scalar(state, type, offset);
	}
	/* Padding makes an aggregate unlike an array. */
	state->is_mixed |= shape.floats && shape.floats * state->summary->float_size != size;
	return shape;
}

static bool has_members(Dwarf_Die *class)
{
	FOR_EACH_CHILD (child, class) {
		if (dwarf_tag(child) == DW_TAG_subprogram ||
		    (dwarf_tag(child) == DW_TAG_member && !dwarf_hasattr(child, DW_AT_declaration)))
			return true;
	}
	return false;
}

static bool is_plain_character(Dwarf_Die *type)
{
	return dwarf_tag(type) == DW_TAG_base_type && !strcmp(dwarf_diename(type) ?: "", "char");
}

static bool points_at_text(Dwarf_Die *type)
{
	Dwarf_Die target;

	if (!type_of(type, &target, NULL))
		return false;
	if (dwarf_tag(&target) == DW_TAG_array_type && !type_of(&target, &target, NULL))
		return false;
	return is_plain_character(&target);
}

static enum type_class class_of(Dwarf_Die *type)
{
	uint64_t encoding = number_of(type, DW_AT_encoding);

	if (dwarf_tag(type) == DW_TAG_pointer_type || is_reference(type))
		return points_at_text(type) ? TYPE_STRING : TYPE_POINTER;
	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		return TYPE_POINTER;
	if (dwarf_tag(type) == DW_TAG_enumeration_type)
		return TYPE_ENUMERATION;
	if (is_class(type) || dwarf_tag(type) == DW_TAG_array_type || is_complex(encoding))
		return TYPE_AGGREGATE;
	if (encoding == DW_ATE_float)
		return TYPE_FLOAT;
	return is_plain_character(type) ? TYPE_CHARACTER : TYPE_INTEGER;
}

void type_read_enumerators(Dwarf_Die *type, enumerator_vec *out)
{
	FOR_EACH_CHILD (child, type) {
		if (dwarf_tag(child) == DW_TAG_enumerator && dwarf_diename(child))
			VEC_PUSH(out, { dwarf_diename(child),
					(int64_t)number_of(child, DW_AT_const_value) });
	}
}

static bool is_volatile(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type = *entry;

	for (int depth = 0;
	     depth < NESTING_LIMIT &&
	     dwarf_formref_die(dwarf_attr_integrate(&type, DW_AT_type, &attribute), &type);
	     depth++) {
		if (dwarf_tag(&type) != DW_TAG_typedef && dwarf_tag(&type) != DW_TAG_const_type)
			return dwarf_tag(&type) == DW_TAG_volatile_type;
	}
	return false;
}

struct type_summary type_summarise(struct class_index *classes, Dwarf_Die *entry,
				   uint32_t word_size)
{
	struct type_summary summary = {
		.class = TYPE_VOID, .alignment = 1, .name = "", .label = dwarf_diename(entry) ?: ""
	};
	struct examination state = { .summary = &summary,
				     .classes = classes,
				     .word_size = word_size,
				     .budget = TYPE_BUDGET };
	Dwarf_Die type;

	summary.is_unreadable = lacks_type(entry);
	if (!type_of(entry, &type, &summary.name))
		return summary;
	class_index_complete(classes, &type);
	summary.name = dwarf_diename(&type) ?: summary.name;
	summary.entry = type;
	summary.is_volatile = is_volatile(entry);
	summary.class = class_of(&type);
	summary.size = size_of(&type, word_size);
	summary.is_signed = number_of(&type, DW_AT_encoding) == DW_ATE_signed ||
			    number_of(&type, DW_AT_encoding) == DW_ATE_signed_char;
	summary.has_members = is_class(&type) && has_members(&type);
	summary.is_complex = is_complex(number_of(&type, DW_AT_encoding));
	struct shape shape = examine(&state, &type, 0, 0);

	summary.is_empty = is_class(&type) && !state.has_fields;
	summary.alignment = shape.alignment;
	summary.declared_alignment = shape.declared_alignment;
	summary.float_count = state.is_mixed ? 0 : shape.floats;
	if (summary.class == TYPE_ENUMERATION)
		type_read_enumerators(&type, &summary.enumerators);
	return summary;
}

/* A virtual base lies wherever its object says, and is left out. */
static bool has_fixed_place(Dwarf_Die *member)
{
	return (dwarf_tag(member) == DW_TAG_member || dwarf_tag(member) == DW_TAG_inheritance) &&
	       !dwarf_hasattr(member, DW_AT_declaration) &&
	       !dwarf_hasattr(member, DW_AT_artificial) && !number_of(member, DW_AT_virtuality);
}

static void add_members(struct class_index *classes, Dwarf_Die *class, struct member outer,
			member_vec *out, int depth)
{
	FOR_EACH_CHILD (child, class) {
		Dwarf_Die type;

		if (!has_fixed_place(child) || !type_of(child, &type, NULL) ||
		    out->count >= TYPE_BUDGET)
			continue;
		uint32_t bit = first_bit_of(child, size_of(&type, 0));
		struct member member = {
			*child,
			dwarf_diename(child),
			outer.offset + (uint32_t)number_of(child, DW_AT_data_member_location) +
				bit / 8,
			bit % 8,
			(uint8_t)number_of(child, DW_AT_bit_size),
			outer.is_in_union || dwarf_tag(class) == DW_TAG_union_type,
		};

		if (member.name) {
			VEC_PUSH(out, member);
		} else if (depth < NESTING_LIMIT) {
			class_index_complete(classes, &type);
			add_members(classes, &type, member, out, depth + 1);
		}
	}
}

void type_read_members(struct class_index *classes, const struct type_summary *type,
		       member_vec *out)
{
	Dwarf_Die class = type->entry;

	if (type->class == TYPE_AGGREGATE && is_class(&class))
		add_members(classes, &class, (struct member){ 0 }, out, 0);
}
