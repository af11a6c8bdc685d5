/*
 * Where an instruction faults that was moved to a thunk or a copy, the signal's context is made to
 * show the original one. Handlers go by that address, and a core dump can name it.
 */
#pragma once

#include <signal.h>

#include "libmcount/signals/context.h"

/* For a thread that will not go on. */
void moved_fault_show(int number, siginfo_t *info, void *context);
/* Shows it to the handler, and leads the thread back to the moved code after. */
void moved_fault_handle(int number, siginfo_t *info, void *context,
			void (*handler)(int, siginfo_t *, void *));

/* The next two are in origins.c, unless the port has MACHINE_FINDS_ORIGINS. */
struct origin {
	intptr_t distance; /* to the original; 0 if the address stands for none */
	intptr_t depth; /* of what the thunk has on the stack */
};

struct origin moved_code_origin(uintptr_t moved);
/* Where a thread that stood at `moved` has to go on, if it is to do so at `original`. */
uintptr_t moved_code_for(uintptr_t moved, uintptr_t original);
