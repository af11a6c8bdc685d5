/* What the trampolines call when their fast path cannot do the work. */
#pragma once

#include "libmcount/guest.h"

/* Writes an event that a trampoline could not. `code` says whether the last two are its body. */
void hook_send(uint32_t code, uintptr_t slot, uintptr_t site, uintptr_t return_address);

/* Ticks for the hooks of HOOK_COST_CALLS calls. Call it before the thread has a ring. */
uint32_t hooks_measure_cost(void);

/* The entry points of utils/protocol/plan.h. */
HIDDEN void thunk_enter(void);
HIDDEN void thunk_exit(void);
HIDDEN void thunk_watched_exit(void);
HIDDEN void thunk_depart(void);
/* Not every port has these. */
HIDDEN __attribute__((weak)) void thunk_enter_quickly(void);
HIDDEN __attribute__((weak)) void thunk_enter_framed(void);
HIDDEN __attribute__((weak)) void thunk_exit_quickly(void);
/* Nor this, which records nothing. */
HIDDEN __attribute__((weak)) void thunk_dormant(void);
/* Nor these, which take their places in a throttled recording. */
HIDDEN __attribute__((weak)) void throttled_enter(void);
HIDDEN __attribute__((weak)) void throttled_enter_quickly(void);
HIDDEN __attribute__((weak)) void throttled_enter_framed(void);
HIDDEN __attribute__((weak)) void throttled_exit(void);
HIDDEN __attribute__((weak)) void throttled_exit_quickly(void);
HIDDEN __attribute__((weak)) void throttled_watched_exit(void);
HIDDEN __attribute__((weak)) void throttled_capture_exit(void);
HIDDEN __attribute__((weak)) void throttled_capture_watched_exit(void);
HIDDEN __attribute__((weak)) void throttled_depart(void);
