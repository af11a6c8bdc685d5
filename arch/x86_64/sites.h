/* The parts of the x86-64 port, as struct arch describes them, and what they note in a site. */
#pragma once

#include "arch/x86_64/reader.h"

/* What a 32-bit displacement spans is shared between the way to a thunk and a moved operand. */
#define X86_THUNK_REACH (1536 * MIB)
#define X86_OPERAND_REACH (2 * GIB - X86_THUNK_REACH - MIB)

/* Indexes into site.detail. */
enum {
	X86_DETAIL_FLAGS,
	X86_DETAIL_CALL_OFFSET, /* with X86_SITE_IS_AT_CALL, from the site's address */
};

/* A prologue's `size` is that of what the thunk drops, or of the call. */
enum x86_site_flag {
	X86_SITE_SPARES_RED_ZONE = 1 << 0, /* it may be reached in the middle of a leaf function */
	X86_SITE_SPARES_FLAGS = 1 << 1, /* a conditional branch leads to it; implies the red zone */
	/* A call comes too soon for a jump to fit before it, so the call is led to the thunk. */
	X86_SITE_IS_AT_CALL = 1 << 2,
};

/* In window.detail. */
enum x86_window_flag {
	X86_WINDOW_IS_PINNED = 1 << 0, /* others depend on its patch, so that must stay */
	X86_WINDOW_HAS_NO_SPRINGBOARD = 1 << 1, /* every branch to it is redirected */
	/*
	 * At the end of a function, with no room for any jump, it becomes `push %rsp` and slides
	 * into the next function. That one's thunk sees this word where a return address belongs,
	 * and goes to the thunk before it.
	 */
	X86_WINDOW_SLIDES = 1 << 2,
	X86_WINDOW_CATCHES_SLIDE = 1 << 3,
};

#define X86_WINDOW_SLIDE_SHIFT 8 /* of the number of bytes that a slide overwrites */

static inline bool x86_site_has(const struct site *site, enum x86_site_flag flag)
{
	return site->detail[X86_DETAIL_FLAGS] & flag;
}

void x86_find_plt_entries(const struct module_code *module, plt_entry_vec *entries);
void x86_find_got_calls(const struct module_code *module, const bool *wanted,
			struct site_list *found);
void x86_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found);
void x86_find_hook_nops(const struct module_code *module, struct site_list *found);

struct code_study *x86_study(const struct module_code *module, const struct study_request *request);
void x86_plan_prologues(struct code_study *study, const function_vec *functions,
			struct site_list *found);
bool x86_find_ways_out(struct code_study *study, const struct elf_function *function,
		       way_out_vec *ways);
void x86_find_taken_addresses(struct code_study *study, const struct elf_function *function,
			      u64_vec *addresses);
void x86_plan_exits(struct code_study *study, struct site_list *list);

void x86_emit(struct emitter *emitter, const struct site_list *list, uint32_t *continuations);
