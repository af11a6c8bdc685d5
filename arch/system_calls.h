/*
 * What a port needs to hook the system calls that a module makes by its own instructions
 * (libmcount/processes/raw_calls.h). A seccomp filter or a signal's handler may go by where such an
 * instruction lies, so it stays. Each way to it gets the hook: the instruction before it, and the
 * branches of its function.
 *
 * A call whose number is plainly of no interest gets no hook. That includes those that run with no
 * stack, and those that unwinders know by their bytes.
 */
#pragma once

#include "arch/arch.h"

/* How many instructions before a system call are searched for its number. */
#define SYSTEM_CALL_LOOK_BACK 12

/* An instruction after which a system call may come next. */
struct way_in {
	uint64_t address;
	enum hook_place place;
};

typedef VEC(struct way_in) way_in_vec;

struct system_call_ops {
	/* False if the section plainly has no system call. Far quicker than a study. */
	bool (*may_be_in)(const struct elf_file *file, const struct elf_section *section);
	/* Appends them in any order. A conditional branch may come twice, once for each side. */
	void (*find)(struct code_study *study, way_in_vec *ways);
	/* As plan() of arch/probing.h. */
	bool (*plan)(struct code_study *study, const struct elf_function *function,
		     struct site *site, struct site_list *found);
};

extern const struct system_call_ops x86_64_system_calls, aarch64_system_calls, arm_system_calls;
