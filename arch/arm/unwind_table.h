/*
 * .ARM.exidx, the unwind table of ARM's exception-handling ABI. It is all that a stripped library
 * has. libdw does not read it, and libunwind only when it is itself built for ARM.
 */
#pragma once

#include "utils/elf/unwind.h"

/* As elf_unwinder_step(). The table holds only for a function's body, past its prologue. */
bool arm_unwind_by_table(const struct elf_file *file, uint64_t address, struct live_frame *frame);
