#include "utils/elf/signature.h"

#include <dwarf.h>

/* Types may be cyclic in a damaged file, and nothing larger goes in registers. */
#define NESTING_LIMIT 16
#define LARGEST_EXAMINED 64

#define FOR_EACH_CHILD(child, parent) \
	for (Dwarf_Die child##_entry, \
	     *child = dwarf_child(parent, &child##_entry) ? NULL : &child##_entry; \
	     child; child = dwarf_siblingof(child, child) ? NULL : child)

static uint64_t number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number);
	return number;
}

static bool is_class(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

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

static uint32_t size_of(Dwarf_Die *type, uint32_t word_size)
{
	Dwarf_Word size;
	Dwarf_Die target;

	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		return word_size << (type_of(type, &target, NULL) &&
				     dwarf_tag(&target) == DW_TAG_subroutine_type);
	return dwarf_aggregate_size(type, &size) ? word_size : (uint32_t)MIN(size, UINT16_MAX);
}

static bool is_reference(Dwarf_Die *type)
{
	return dwarf_tag(type) == DW_TAG_reference_type ||
	       dwarf_tag(type) == DW_TAG_rvalue_reference_type;
}

/* A destructor or a copying constructor of the class's own. gcc does not state the consequence. */
static bool prevents_copying(Dwarf_Die *method, Dwarf_Die *class)
{
	const char *name = dwarf_diename(method) ?: "", *class_name = dwarf_diename(class) ?: "";
	size_t length = strcspn(class_name, "<");

	if (number_of(method, DW_AT_defaulted) == DW_DEFAULTED_in_class ||
	    dwarf_hasattr(method, DW_AT_deleted) || dwarf_hasattr(method, DW_AT_artificial))
		return false;
	if (*name == '~')
		return true;
	if (strlen(name) != length || strncmp(name, class_name, length) != 0)
		return false;
	FOR_EACH_CHILD (parameter, method) {
		Dwarf_Die type, target;

		if (type_of(parameter, &type, NULL) && is_reference(&type) &&
		    type_of(&type, &target, NULL) &&
		    dwarf_dieoffset(&target) == dwarf_dieoffset(class))
			return true;
	}
	return false;
}

struct examination {
	struct type_summary *summary;
	uint32_t word_size;
	bool is_mixed;
	unsigned budget; /* of types to look at */
};

static void add_scalar(struct examination *state, uint32_t offset, uint32_t size, bool is_float)
{
	struct type_summary *summary = state->summary;

	summary->alignment = MAX(summary->alignment, MIN(size, 16));
	state->is_mixed |= !is_float || (summary->float_size && summary->float_size != size);
	if (is_float)
		summary->float_size = size;
	else if (offset < 16 && size)
		summary->integer_eighths |= 1 << offset / 8 | 1 << MIN(offset + size - 1, 15) / 8;
}

static void examine(struct examination *state, Dwarf_Die *type, uint32_t offset, int depth);

static void examine_class(struct examination *state, Dwarf_Die *class, uint32_t offset, int depth)
{
	uint64_t convention = number_of(class, DW_AT_calling_convention);
	bool *goes_by_reference = &state->summary->goes_by_reference;
	Dwarf_Die type;

	*goes_by_reference |= convention == DW_CC_pass_by_reference ||
			      dwarf_hasattr(class, DW_AT_declaration) ||
			      dwarf_hasattr(class, DW_AT_containing_type);
	FOR_EACH_CHILD (child, class) {
		int tag = dwarf_tag(child);

		if (tag == DW_TAG_subprogram && !convention)
			*goes_by_reference |= prevents_copying(child, class);
		else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) &&
			 depth < NESTING_LIMIT)
			examine_class(state, child, offset, depth + 1);
		else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
			 !dwarf_hasattr(child, DW_AT_declaration) && type_of(child, &type, NULL))
			examine(state, &type,
				offset + (uint32_t)(number_of(child, DW_AT_data_member_location) +
						    number_of(child, DW_AT_data_bit_offset) / 8),
				depth + 1);
	}
}

static void examine(struct examination *state, Dwarf_Die *type, uint32_t offset, int depth)
{
	uint32_t size = size_of(type, state->word_size);
	uint64_t encoding = number_of(type, DW_AT_encoding);
	Dwarf_Die element;

	if (depth > NESTING_LIMIT || !state->budget)
		return;
	state->budget--;
	if (is_class(type)) {
		examine_class(state, type, offset, depth);
	} else if (dwarf_hasattr(type, DW_AT_GNU_vector)) {
		add_scalar(state, offset, size, true);
	} else if (dwarf_tag(type) == DW_TAG_array_type && type_of(type, &element, NULL)) {
		uint32_t step = MAX(size_of(&element, state->word_size), 1);

		for (uint32_t at = 0; at < MIN(size, LARGEST_EXAMINED); at += step)
			examine(state, &element, offset + at, depth + 1);
	} else if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float) {
		size /= encoding == DW_ATE_float ? 1 : 2;
		state->summary->has_long_double |= size > sizeof(double);
		add_scalar(state, offset, size, true);
	} else {
		add_scalar(state, offset, size, false);
	}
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
	if (is_class(type) || dwarf_tag(type) == DW_TAG_array_type ||
	    encoding == DW_ATE_complex_float)
		return TYPE_AGGREGATE;
	if (encoding == DW_ATE_float)
		return TYPE_FLOAT;
	return is_plain_character(type) ? TYPE_CHARACTER : TYPE_INTEGER;
}

static void read_enumerators(Dwarf_Die *type, enumerator_vec *out)
{
	FOR_EACH_CHILD (child, type) {
		if (dwarf_tag(child) == DW_TAG_enumerator && dwarf_diename(child))
			VEC_PUSH(out, { dwarf_diename(child),
					(int64_t)number_of(child, DW_AT_const_value) });
	}
}

static struct type_summary summarise(Dwarf_Die *entry, uint32_t word_size)
{
	struct type_summary summary = { .class = TYPE_VOID, .alignment = 1, .name = "" };
	struct examination state = { &summary, word_size, false, 4096 };
	Dwarf_Die type;

	if (!type_of(entry, &type, &summary.name))
		return summary;
	summary.class = class_of(&type);
	summary.size = size_of(&type, word_size);
	summary.is_signed = number_of(&type, DW_AT_encoding) == DW_ATE_signed ||
			    number_of(&type, DW_AT_encoding) == DW_ATE_signed_char;
	summary.is_vector = dwarf_hasattr(&type, DW_AT_GNU_vector);
	examine(&state, &type, 0, 0);
	if (summary.class == TYPE_ENUMERATION)
		read_enumerators(&type, &summary.enumerators);
	if (summary.float_size && !state.is_mixed)
		summary.float_count = summary.size / summary.float_size;
	return summary;
}

/* A function that is exported to C has no mangled name. */
static bool has_rust_convention(Dwarf_Die *function)
{
	Dwarf_Die unit;

	return dwarf_diecu(function, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust &&
	       dwarf_hasattr_integrate(function, DW_AT_linkage_name);
}

/*
 * rustc passes what is over two words by its address. Small fields may share a register or not,
 * which DWARF does not tell, so the parameters after them cannot be found.
 */
static void follow_rust_convention(struct signature *signature, uint32_t word_size)
{
	for (size_t i = 0; i < signature->parameters.count; i++) {
		struct type_summary *type = &signature->parameters.items[i];

		if (type->class != TYPE_AGGREGATE)
			continue;
		type->goes_by_reference = type->size > 2 * word_size;
		if (type->goes_by_reference || type->alignment >= MIN(type->size, word_size))
			continue;
		while (signature->parameters.count > i + 1) {
			VEC_FREE(&VEC_LAST(&signature->parameters).enumerators);
			signature->parameters.count--;
		}
	}
}

bool signature_read(Dwarf_Die *function, uint32_t word_size, struct signature *out)
{
	if (number_of(function, DW_AT_calling_convention) == DW_CC_nocall)
		return false;
	*out = (struct signature){ .result = summarise(function, word_size) };
	FOR_EACH_CHILD (child, function) {
		if (dwarf_tag(child) == DW_TAG_formal_parameter)
			VEC_PUSH(&out->parameters, summarise(child, word_size));
		if (dwarf_tag(child) != DW_TAG_GNU_formal_parameter_pack)
			continue;
		FOR_EACH_CHILD (packed, child)
			VEC_PUSH(&out->parameters, summarise(packed, word_size));
	}
	if (has_rust_convention(function))
		follow_rust_convention(out, word_size);
	return true;
}

void signature_free(struct signature *signature)
{
	VEC_FOR_EACH (parameter, &signature->parameters)
		VEC_FREE(&parameter->enumerators);
	VEC_FREE(&signature->parameters);
	VEC_FREE(&signature->result.enumerators);
}

static bool find_enumeration(Dwarf_Die *scope, const char *name, enumerator_vec *out, int depth)
{
	FOR_EACH_CHILD (child, scope) {
		if (dwarf_tag(child) == DW_TAG_enumeration_type &&
		    !strcmp(dwarf_diename(child) ?: "", name))
			read_enumerators(child, out);
		if (out->count || (depth < NESTING_LIMIT &&
				   (is_class(child) || dwarf_tag(child) == DW_TAG_namespace) &&
				   find_enumeration(child, name, out, depth + 1)))
			return true;
	}
	return false;
}

void enumeration_read(Dwarf_Die *function, const char *name, enumerator_vec *out)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(function->cu);
	Dwarf_CU *unit = NULL;
	Dwarf_Die top;

	if (!dwarf_diecu(function, &top, NULL, NULL))
		return;
	while (!find_enumeration(&top, name, out, 0) &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL))
		;
}
