/* The two ways to walk a native stack, and what they share. */
#pragma once

#include "arch/unwinding.h"
#include "utils/record/stack/native_stack.h"

/* With libunwind, which knows only the architecture that it was built for. Stops the thread. */
void walk_by_ptrace(const struct native_stack_query *query, mapped_module_vec *modules,
		    native_frame_vec *frames);
/*
 * From the registers that the thread has saved in its memory. This needs no ptrace, which an
 * emulator lacks. `frame` comes with the way to that memory and nothing else.
 */
void walk_by_memory(const struct native_stack_query *query, const struct unwinding *unwinding,
		    struct live_frame *frame, mapped_module_vec *modules, native_frame_vec *frames);

struct native_frame native_frame_at(const mapped_module_vec *modules, uint64_t address,
				    bool was_interrupted);
