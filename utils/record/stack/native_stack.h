/* The native stack of a thread that waits inside libmcount, through traced and untraced frames. */
#pragma once

#include "utils/record/stack/walkers.h"

/*
 * Appends the program's frames, innermost first; none without leave to use ptrace on the thread.
 * `modules` starts empty, and saves reading the same files for the next stack.
 */
void native_stack_take(const struct native_stack_query *query, mapped_module_vec *modules,
		       native_frame_vec *frames);
