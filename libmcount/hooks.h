/* What the trampolines call when their fast path cannot do the work. */
#pragma once

#include "libmcount/guest.h"

/*
 * Records an event whose link was not in the table, and gives the link's code, or 0 if the event
 * was not recorded. `hook` is a HOOK_* value. The caller puts the stub in the slot, if the link has
 * one.
 */
uint32_t hook_new_link(uintptr_t site, uintptr_t *slot, uintptr_t return_address, unsigned hook);
/* Writes a cell that the trampoline had no ring or no room for. */
void hook_send(uint32_t code, uintptr_t slot);
/* Puts the real return address back in a slot that holds a stub. */
void hook_release(uintptr_t *slot);
/* For the stubs' personality routine: the unwinder is leaving a frame for good. */
void hook_unwound(void);

/* Ticks for the hooks of HOOK_COST_CALLS calls. Call it before the thread has a ring. */
uint32_t hooks_measure_cost(void);

/* The entry points of utils/base/plan.h. */
HIDDEN void thunk_enter(void);
HIDDEN void thunk_enter_only(void);
HIDDEN __attribute__((weak)) void thunk_enter_scratch(void); /* not every port has one */
