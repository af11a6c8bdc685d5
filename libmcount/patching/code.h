/*
 * Changes a module's code as its plan says, and changes it back. No other thread may be running
 * that code. What gives a long gives 0 or a negated errno.
 */
#pragma once

#include "libmcount/patching/modules.h"
#include "utils/protocol/plan.h"

/* The area has to be mapped. Keeps the originals if the session may switch. */
long code_patch(struct module *module, const struct plan_header *plan, int descriptor);
/* For a module that has originals. Threads in its thunks go on safely. */
long code_restore(struct module *module);
/* For one that is gone. */
void code_drop_originals(struct module *module);

/* As mmap() with MAP_FIXED, of zeroes if the descriptor is negative. */
long map_over(uintptr_t address, uint64_t size, int protection, int descriptor, uint64_t offset);
