/*
 * The AArch64 port's share of struct arch. A function is always hooked at its first instruction,
 * even where its site is a call of _mcount further in. The return address is then in x30 and not
 * yet signed, so no site needs a slot rule.
 */
#pragma once

#include "arch/aarch64/encoding.h"
#include "arch/fixed_width.h"

/* site.detail[A64_DETAIL_LOSES_SCRATCH]: callers expect x9 to x17 and the flags to be lost. */
enum { A64_DETAIL_LOSES_SCRATCH };

/* A function's instructions. */
struct a64_code {
	const uint8_t *bytes;
	uint64_t address;
	size_t count;
};

/* Empty if the file lacks them. */
struct a64_code a64_code_of(const struct elf_file *file, const struct elf_function *function);

static inline uint32_t a64_word(const struct a64_code *code, size_t index)
{
	uint32_t word;

	memcpy(&word, code->bytes + index * A64_SIZE, sizeof(word));
	return word;
}

static inline uint64_t a64_address(const struct a64_code *code, size_t index)
{
	return code->address + index * A64_SIZE;
}

/* Where a function's jump goes: at its start, or past `bti`. */
uint64_t a64_entry_of(const struct elf_file *file, uint64_t function);

void a64_find_plt_entries(const struct module_code *module, plt_entry_vec *entries);
void a64_find_got_calls(const struct module_code *module, const bool *wanted,
			struct site_list *found);
void a64_find_hook_calls(const struct module_code *module, const hook_target_vec *targets,
			 struct site_list *found);
bool a64_function_reads_return_address(const struct module_code *module,
				       const struct elf_function *function);
void a64_plan_prologues(const struct module_code *module, const struct prologue_request *request,
			struct site_list *found);
uint32_t a64_emit_site(struct emitter *emitter, const struct thunk *thunk);
void a64_emit_unhooked(struct emitter *emitter, const struct site *site);
