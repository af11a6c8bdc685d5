/*
 * A function's parameter and result types from DWARF. It does not tell how these are passed, so the
 * parameters around them can be wrong:
 *
 * - a packed struct whose members all lie in line; a struct with an array of no elements, an
 *   unnamed bit-field (gcc) or a flexible array (clang); a large or over-aligned empty class;
 * - a class that clang describes only in another library, which is taken to go by reference;
 * - on x86-64, a vector of over 16 bytes without AVX, `_Complex long double`'s imaginary part, and
 *   clang's struct with a nullptr_t, union with a __float128, and member function pointer that
 *   starts in the last register;
 * - on ARM, a result that points to a member function, and before clang 20 a class whose only
 *   fields are empty and [[no_unique_address]].
 */
#pragma once

#include "utils/elf/dwarf/type_summary.h"

struct signature {
	struct class_index *classes; /* for looking further into its types */
	struct type_summary result;
	VEC(struct type_summary) parameters;
};

/*
 * False where the compiler says that the function does not follow the calling convention, and with
 * a notice where a type cannot be read.
 */
bool signature_read(struct class_index *classes, Dwarf_Die *function, uint32_t word_size,
		    struct signature *out);
void signature_free(struct signature *signature);

/* The values of the enum of that name, from the function's unit or else another of `info`. */
void enumeration_read(const struct debug_info *info, Dwarf_Die *function, const char *name,
		      enumerator_vec *out);
