/*
 * A program may go past libc's functions with syscall(), which is wrapped here, or with an
 * instruction of its own. Where libmcount has to know of the call, a hook comes just before that
 * (arch/system_calls.h). It keeps every register, and does not learn the result.
 */
#pragma once

#include "libmcount/guest.h"

/* `registers` are by their DWARF numbers. */
void raw_calls_foresee(uintptr_t site, const uintptr_t *registers);

HIDDEN void thunk_system_call(void);
