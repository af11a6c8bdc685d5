/*
 * What a port needs to hook the system calls that a module makes by its own instructions
 * (libmcount/processes/raw_calls.h). A seccomp filter or a signal's handler may go by where such an
 * instruction lies, so it stays. Each way to it gets the hook: the instruction before it, and the
 * branches of its function.
 *
 * A call whose number is plainly of no interest gets no hook. That includes those that unwinders
 * know by their bytes. Nor does one that may run with no stack.
 */
#pragma once

#include "arch/arch.h"

#define UNKNOWN_NUMBER (-1)

/* What an instruction means for the number of a later system call. */
struct earlier_instruction {
	uint64_t address;
	bool is_system_call;
	bool writes_number;
	int64_t number; /* that it writes, or UNKNOWN_NUMBER */
	bool is_only_way; /* to the next one */
};

struct number_search {
	/* Gives the instruction that ends at `address`, unless control cannot run on from it. */
	bool (*step_back)(void *context, uint64_t address, struct earlier_instruction *out);
	bool (*is_of_interest)(int64_t number);
	int64_t munmap, exit, exit_group;
};

enum call_forecast { CALL_IS_OF_NO_INTEREST, CALL_MAY_BE_OF_INTEREST, CALL_MAY_LACK_STACK };

/* For control that runs on to `address` from the instruction before, and then makes the call. */
enum call_forecast forecast_system_call(const struct number_search *search, void *context,
					uint64_t address);

/* Whether a hook at `address` is wanted. `is_target`: control may also come there by a branch. */
static inline bool wants_hook(enum call_forecast forecast, bool is_target)
{
	return forecast == CALL_MAY_BE_OF_INTEREST ||
	       (is_target && forecast != CALL_MAY_LACK_STACK);
}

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
