#include "utils/elf/dwarf/signature.h"

#include <stdlib.h>

#include "utils/elf/dwarf/dwarf_entries.h"

/* A function that is exported to C has no mangled name. */
static bool has_rust_convention(Dwarf_Die *function)
{
	Dwarf_Die unit;

	return dwarf_diecu(function, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust &&
	       dwarf_hasattr_integrate(function, DW_AT_linkage_name);
}

/* Only one or two whole words are sure to lie in registers as they would for C. */
static void doubt_rust_fields(struct type_summary *type, uint32_t word_size)
{
	type->has_unsure_fields = type->size <= 2 * word_size &&
				  (type->alignment < MIN(type->size, word_size) ||
				   (type->float_size && type->float_size < word_size) ||
				   (type->float_size && type->integer_eighths));
}

/*
 * rustc passes what is over two words by its address. Small fields may share a register or not,
 * which DWARF does not tell, so the parameters after them cannot be found.
 */
static void follow_rust_convention(struct signature *signature, uint32_t word_size)
{
	doubt_rust_fields(&signature->result, word_size);
	for (size_t i = 0; i < signature->parameters.count; i++) {
		struct type_summary *type = &signature->parameters.items[i];

		if (type->class != TYPE_AGGREGATE)
			continue;
		doubt_rust_fields(type, word_size);
		type->goes_as_two_words = type->size == 2 * word_size &&
					  type->alignment == word_size && !type->float_size;
		type->goes_by_reference = type->size > 2 * word_size;
		if (type->goes_by_reference || type->alignment >= MIN(type->size, word_size))
			continue;
		while (signature->parameters.count > i + 1) {
			VEC_FREE(&VEC_LAST(&signature->parameters).enumerators);
			signature->parameters.count--;
		}
	}
}

static bool is_from_clang_before(Dwarf_Die *function, long version)
{
	static const char mark[] = "clang version ";
	Dwarf_Attribute attribute;
	Dwarf_Die unit;

	if (!dwarf_diecu(function, &unit, NULL, NULL))
		return false;
	const char *found =
		strstr(dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute)) ?: "", mark);

	return found && strtol(found + strlen(mark), NULL, 10) < version;
}

static void leave_out_empty_classes(struct signature *signature)
{
	VEC_FOR_EACH (type, &signature->parameters) {
		if (type->is_empty && !type->goes_by_reference) {
			type->size = 0;
			type->alignment = 1;
		}
	}
}

static bool is_readable(const struct signature *signature)
{
	VEC_FOR_EACH (type, &signature->parameters) {
		if (type->is_unreadable || type->class == TYPE_VOID)
			return false;
	}
	return !signature->result.is_unreadable;
}

bool signature_read(struct class_index *classes, Dwarf_Die *function, uint32_t word_size,
		    struct signature *out)
{
	if (number_of(function, DW_AT_calling_convention) == DW_CC_nocall)
		return false;
	*out = (struct signature){ .classes = classes,
				   .result = type_summarise(classes, function, word_size) };
	FOR_EACH_CHILD (child, function) {
		if (dwarf_tag(child) == DW_TAG_formal_parameter)
			VEC_PUSH(&out->parameters, type_summarise(classes, child, word_size));
		if (dwarf_tag(child) != DW_TAG_GNU_formal_parameter_pack)
			continue;
		FOR_EACH_CHILD (packed, child)
			VEC_PUSH(&out->parameters, type_summarise(classes, packed, word_size));
	}
	/* The place of each value depends on the types before it. */
	if (!is_readable(out)) {
		debug_info_complain(
			classes->info,
			error_new("the types of %s are missing; rebuild it with plain -g, or give "
				  "formats with -A and -R",
				  dwarf_diename(function) ?: "a function"));
		signature_free(out);
		return false;
	}
	if (has_rust_convention(function))
		follow_rust_convention(out, word_size);
	/* On ARM, which is the 32-bit machine, clang gave them no register, against the ABI. */
	if (word_size == 4 && is_from_clang_before(function, 20))
		leave_out_empty_classes(out);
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
			type_read_enumerators(child, out);
		if (out->count || (depth < NESTING_LIMIT &&
				   (is_class(child) || dwarf_tag(child) == DW_TAG_namespace) &&
				   find_enumeration(child, name, out, depth + 1)))
			return true;
	}
	return false;
}

void enumeration_read(const struct debug_info *info, Dwarf_Die *function, const char *name,
		      enumerator_vec *out)
{
	/* Under -gsplit-dwarf this is another file, with type units that `info` does not list. */
	Dwarf *own_file = dwarf_cu_getdwarf(function->cu);
	Dwarf_Die root;

	if (!dwarf_diecu(function, &root, NULL, NULL) || find_enumeration(&root, name, out, 0))
		return;
	for (Dwarf_CU *at = NULL; !dwarf_get_units(own_file, at, &at, NULL, NULL, &root, NULL);) {
		if (root.addr && find_enumeration(&root, name, out, 0))
			return;
	}
	VEC_FOR_EACH (unit, &info->units) {
		if (dwarf_cu_getdwarf(unit->tree.cu) != own_file &&
		    find_enumeration(&unit->tree, name, out, 0))
			return;
	}
}
