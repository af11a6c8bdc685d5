/*
 * What a port needs to hook the system calls that a module makes by its own instructions
 * (libmcount/processes/raw_calls.h). A seccomp filter or a signal's handler may go by where such an
 * instruction lies, so it stays, and the one before it moves to the thunk. So does the one before
 * each unconditional jump to it, as when a compiler has merged two calls.
 *
 * A call whose number is plainly of no interest gets no hook. That includes those that run with no
 * stack, and those that unwinders know by their bytes.
 */
#pragma once

#include "arch/arch.h"

/* How many instructions before a system call are searched for its number. */
#define SYSTEM_CALL_LOOK_BACK 12

struct system_call_ops {
	/* Appends the address of each such instruction, in rising order. */
	void (*find)(struct code_study *study, u64_vec *addresses);
	/* As plan() of arch/probing.h. */
	bool (*plan)(struct code_study *study, const struct elf_function *function,
		     struct site *site, struct site_list *found);
};

extern const struct system_call_ops x86_64_system_calls, aarch64_system_calls, arm_system_calls;
