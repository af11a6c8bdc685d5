/*
 * The AArch64 port's share of struct arch. A function is always hooked at its first instruction,
 * even where its site is a call of _mcount further in. The return address is then in x30 and not
 * yet signed, so no site needs a slot rule.
 */
#pragma once

#include "arch/aarch64/code.h"

/* site.detail[A64_DETAIL_LOSES_SCRATCH]: callers expect x9 to x17 to be lost. */
enum { A64_DETAIL_LOSES_SCRATCH };

/* exit_site.detail */
enum { A64_EXIT_LOSES_SCRATCH = 1 };

/* Where a function's jump goes: at its start, or past `bti`. */
uint64_t a64_entry_of(const struct elf_file *file, uint64_t function);

void a64_find_plt_entries(const struct module_code *module, plt_entry_vec *entries);
void a64_find_got_calls(const struct module_code *module, const bool *wanted,
			struct site_list *found);
void a64_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found);
void a64_plan_prologues(struct code_study *study, const function_vec *functions,
			struct site_list *found);
bool a64_find_ways_out(struct code_study *study, const struct elf_function *function,
		       way_out_vec *ways);
void a64_find_taken_addresses(struct code_study *study, const struct elf_function *function,
			      u64_vec *addresses);
void a64_plan_exits(struct code_study *study, struct site_list *list);
void a64_emit(struct emitter *emitter, const struct site_list *list, uint32_t *continuations);
