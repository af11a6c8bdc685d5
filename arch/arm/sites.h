/*
 * The ARM port's share of struct arch. A function is always hooked at its first instructions, even
 * where its site is a call of mcount further in. The return address is then in lr, so no site needs
 * a slot rule, and no unwind table is needed to find one.
 */
#pragma once

#include "arch/arm/assemble.h"
#include "arch/fixed_width.h"

/* site.detail[] */
enum {
	ARM_DETAIL_MOVED_SIZE, /* of the instructions that move to the thunk */
	ARM_DETAIL_POPS_LR, /* the hook is __gnu_mcount_nc, which pops what its caller pushed */
};

void arm_find_plt_entries(const struct module_code *module, plt_entry_vec *entries);
void arm_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found);
bool arm_function_reads_return_address(const struct module_code *module,
				       const struct elf_function *function);
void arm_plan_prologues(const struct module_code *module, const struct prologue_request *request,
			struct site_list *found);
void arm_emit_begin(struct emitter *emitter);
uint32_t arm_emit_site(struct emitter *emitter, const struct thunk *thunk);
void arm_emit_unhooked(struct emitter *emitter, const struct site *site);
void arm_emit_end(struct emitter *emitter);
