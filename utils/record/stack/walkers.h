/*
 * The two ways to walk a native stack. libunwind knows every rule of DWARF, which x86-64's signal
 * frames, PLTs, realigned stacks and our thunks need. But it is built for one architecture and
 * takes registers from ptrace, and a program under an emulator has neither. The other ports need
 * only the plain rules, which libdw reads for any machine. stack_copies.h takes the second way
 * through copies, since a process that is attached to may not be kept waiting.
 */
#pragma once

#include "arch/unwinding.h"
#include "utils/protocol/session.h"
#include "utils/record/stack/mapped_modules.h"

struct native_stack_query {
	const struct session *session;
	int32_t tid;
	const struct stack_origin *origin;
	const struct area_table *tables; /* SESSION_TABLE_LIMIT of them */
	size_t frame_limit;
};

/* With libunwind. Stops the thread. */
void walk_by_ptrace(const struct native_stack_query *query, mapped_module_vec *modules,
		    native_frame_vec *frames);
/*
 * From the registers that the thread has saved in its memory. `frame` comes with the way to that
 * memory and nothing else.
 */
void walk_by_memory(const struct native_stack_query *query, const struct unwinding *unwinding,
		    struct live_frame *frame, mapped_module_vec *modules, native_frame_vec *frames);
