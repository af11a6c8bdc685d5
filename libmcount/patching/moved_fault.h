/*
 * Where an instruction faults that was moved to a thunk or a copy, the signal's context is made to
 * show the original one. Handlers go by that address, and a core dump can name it. Any other signal
 * finds the thread where every unwinder has rules for it.
 */
#pragma once

#include <signal.h>

#include "libmcount/guest.h"

#ifdef MACHINE_SHOWS_MOVED_FAULTS
#define WRAPS_HANDLERS true
/* For a thread that will not go on. */
void moved_fault_show(int number, siginfo_t *info, void *context);
/*
 * Puts a handler that does so in front of the program's. It also ends a machine_copy() that faults,
 * and tells signal_masks.h of any signal. False if the program has had too many handlers.
 */
bool moved_fault_wrap(int number, struct sigaction *action);
/* Gives the program's handler for that one, and any other as it is. */
sighandler_t moved_fault_unwrap(sighandler_t handler);
void moved_fault_unwrap_action(int number, struct sigaction *action);
#else
#define WRAPS_HANDLERS false
#define moved_fault_unwrap_action(number, action) ((void)0)
#define moved_fault_show(number, info, context) ((void)0)
#define moved_fault_wrap(number, action) false
#define moved_fault_unwrap(handler) ((sighandler_t)(uintptr_t)(handler))
#endif
