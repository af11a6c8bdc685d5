/*
 * The ARM port's share of struct arch. A function is always hooked at its first instructions, even
 * where its site is a call of mcount further in. The return address is then in lr, so no site needs
 * a slot rule, and no unwind table is needed to find one.
 */
#pragma once

#include "arch/arm/hooks.h"
#include "arch/fixed_width.h"

/* site.detail[] */
enum {
	ARM_DETAIL_MOVED_SIZE, /* of the instructions that move to the thunk */
	ARM_DETAIL_POPS_LR, /* the hook is __gnu_mcount_nc, which pops what its caller pushed */
};

/* window.detail */
enum { WINDOW_IS_THUMB = 1, WINDOW_IS_AT_ENTRY = 2 };

/* Gives whatever looks like a branch at each place where an instruction may start, from `offset`
 * on. */
bool arm_next_branch(const struct elf_file *file, const struct elf_function *function,
		     uint32_t *offset, struct arm_instruction *branch);

void arm_find_plt_entries(const struct module_code *module, plt_entry_vec *entries);
void arm_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found);
void arm_plan_prologues(struct code_study *study, const function_vec *functions,
			struct site_list *found);
const elf_function_vec *arm_unlisted_functions(struct code_study *study);
bool arm_find_ways_out(struct code_study *study, const struct elf_function *function,
		       way_out_vec *ways);
void arm_find_taken_addresses(struct code_study *study, const struct elf_function *function,
			      u64_vec *addresses);
void arm_plan_exits(struct code_study *study, struct site_list *list);
void arm_emit_thunks(struct emitter *emitter, const struct site_list *list,
		     uint32_t *continuations);
