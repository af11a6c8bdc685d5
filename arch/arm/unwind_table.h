/*
 * .ARM.exidx, the unwind table of ARM's exception-handling ABI. It is all that a stripped library
 * has. libdw does not read it, and libunwind only when it is itself built for ARM.
 */
#pragma once

#include "utils/elf/unwind.h"

#define EXIDX_CANNOT_UNWIND 1
#define EXIDX_FINISH 0xb0

struct arm_table_entry {
	uint64_t address; /* of the function */
	uint64_t exception_table; /* its LSDA */
};

typedef VEC(struct arm_table_entry) arm_table_entry_vec;

/* Appends the entries that have a personality routine. */
void arm_find_exception_tables(const struct elf_file *file, arm_table_entry_vec *entries);
/* Appends the unwinding instructions for `address`. False if it cannot be unwound. */
bool arm_read_unwind_program(const struct elf_file *file, uint64_t address, byte_vec *program);
/* As elf_unwinder_step(). The table holds only for a function's body, past its prologue. */
bool arm_unwind_by_table(const struct elf_file *file, uint64_t address, struct live_frame *frame);
