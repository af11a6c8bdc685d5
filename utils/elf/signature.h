/* A function's parameter and result types from DWARF. */
#pragma once

#include "utils/elf/type_summary.h"

struct signature {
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
