/* The parts of the x86-64 port, as struct arch describes them, and what they note in a site. */
#pragma once

#include "arch/x86_64/reader.h"

/* What a 32-bit displacement spans is shared between the way to a thunk and a moved operand. */
#define X86_THUNK_REACH (1536 * MIB)
#define X86_OPERAND_REACH (2 * GIB - X86_THUNK_REACH - MIB)

/* Indexes into site.detail. */
enum {
	X86_DETAIL_FLAGS,
	/* With X86_SITE_SLIDES, the bytes to overwrite. */
	X86_DETAIL_SLIDE_SIZE,
};

enum x86_site_flag {
	X86_SITE_IS_PADDING = 1 << 0, /* the thunk need not run what it replaces */
	X86_SITE_IS_PLAIN = 1 << 1, /* its instructions run the same anywhere */
	X86_SITE_IS_PINNED = 1 << 2, /* other sites depend on its patch, so that must stay */
	X86_SITE_SPARES_RED_ZONE = 1 << 3, /* it may be reached in the middle of a leaf function */
	/*
	 * A function with no room for any jump becomes `push %rsp` and slides into the next one,
	 * whose thunk sees that word where a return address belongs and goes to the thunk before
	 * it.
	 */
	X86_SITE_SLIDES = 1 << 4,
	X86_SITE_CATCHES_SLIDE = 1 << 5,
	X86_SITE_SPARES_FLAGS = 1 << 6, /* a conditional branch leads to it; implies the red zone */
};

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
bool x86_function_reads_return_address(const struct module_code *module,
				       const struct elf_function *function);
void x86_plan_prologues(const struct module_code *module, const struct prologue_request *request,
			struct site_list *found);

void x86_emit_shims(struct emitter *emitter);
uint32_t x86_emit_site(struct emitter *emitter, const struct thunk *thunk);
void x86_emit_unhooked(struct emitter *emitter, const struct site *site);
void x86_emit_end(struct emitter *emitter);
