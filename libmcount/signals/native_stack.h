/* Has the recorder walk this thread's native stack, while the thread waits. */
#pragma once

#include "libmcount/guest.h"

/* For capture_entry(). Gives the recorder's number for the stack, or 0. */
uint32_t native_stack_of_call(uintptr_t site, const uintptr_t *slot);
/* For the handler of a fatal signal, with its ucontext_t. */
void native_stack_of_crash(const void *context);
