/*
 * Stands in front of the program's signal handlers. A fault in moved code shows at its own address
 * (moved_fault.h), one in peek() ends the read, and signal_masks.h hears of every signal.
 */
#pragma once

#include <signal.h>

#include "libmcount/guest.h"

/* Changes the action to that effect. False if the program has had too many handlers. */
bool handlers_wrap(int number, struct sigaction *action);
/* Gives the program's handler for one of those, and any other as it is. */
sighandler_t handlers_unwrap(sighandler_t handler);
void handlers_unwrap_action(int number, struct sigaction *action);
