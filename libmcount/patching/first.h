/* --mode=first: each function reports one call, then runs unhooked (utils/protocol/plan_first.h).
 */
#pragma once

#include "libmcount/guest.h"

/*
 * Notes a call at the site with this continuation, and gives whether it may be the process's first.
 * Safe in a hook. The port's thunk_first() then goes on to thunk_enter(), or else straight to
 * the continuation.
 */
bool first_call_note(uintptr_t continuation);

HIDDEN void thunk_first(void);
