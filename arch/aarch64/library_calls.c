/*
 * Finds the branches through the GOT: in PLT entries, and in code built with -fno-plt. The GOT
 * itself is never changed, so lazy binding and the comparison of function pointers work as they
 * did.
 */
#include "arch/aarch64/sites.h"

/* adrp x16; ldr x17; add x16; autia1716; br x17 */
#define LONGEST_PLT_ENTRY 5

static void find_entry_at(const struct module_code *module, uint64_t start, plt_entry_vec *entries)
{
	const struct elf_file *file = module->file;
	uint32_t page = code_word_at(file, start), load = code_word_at(file, start + A64_SIZE);
	const struct elf_import *import =
		a64_is_adrp(page) && a64_loads_pointer(load) ?
			elf_dynamic_import(module->dynamic,
					   a64_reference(page, start) + a64_page_offset(load)) :
			NULL;

	for (uint64_t at = start; import && at < start + (uint64_t)LONGEST_PLT_ENTRY * A64_SIZE;
	     at += A64_SIZE) {
		if (!a64_is_br(code_word_at(file, at)))
			continue;

		bool has_bti = a64_is_bti(code_word_at(file, start - A64_SIZE));

		add_plt_entry(module, import, start - (has_bti ? A64_SIZE : 0), at, entries);
		return;
	}
}

void a64_find_plt_entries(const struct module_code *module, plt_entry_vec *entries)
{
	scan_plt_words(module, find_entry_at, entries);
}

struct got_scan {
	const struct module_code *module;
	const bool *wanted;
	bool *has_site;
	struct site_list *found;
};

/* What a register may hold. It is only a guess, which the thunk checks before it records a call. */
struct guess {
	uint64_t page;
	const struct elf_import *import;
};

static void add_got_branch(struct got_scan *scan, const struct elf_import *import, uint64_t address)
{
	uint32_t index = (uint32_t)(import - scan->module->dynamic->imports.items);

	if (!scan->wanted[index] || elf_symbols_mapping_at(scan->module->symbols, address) == 'd')
		return;
	VEC_PUSH(&scan->found->redirects, { .site = import->slot, .address = address });
	if (!scan->has_site[index])
		VEC_PUSH(&scan->found->sites, { .kind = SITE_GOT,
						.address = import->slot,
						.function = import->slot,
						.function_size = sizeof(uint64_t),
						.import = index,
						.slot_rule = SLOT_IN_REGISTER });
	scan->has_site[index] = true;
}

static void scan_function(struct got_scan *scan, const struct elf_function *function)
{
	const struct elf_dynamic *dynamic = scan->module->dynamic;
	const struct elf_symbols *symbols = scan->module->symbols;
	struct a64_code code = a64_code_of(scan->module->file, function);
	struct guess guesses[A64_REGISTERS] = { 0 };

	for (size_t i = 0; i < code.count; i++) {
		uint32_t word = a64_word(&code, i);
		uint64_t address = a64_address(&code, i);
		struct guess source = guesses[a64_rn(word)], *result = &guesses[a64_rd(word)];
		uint64_t slot = source.page + a64_page_offset(word);

		if (a64_is_adrp(word))
			*result = (struct guess){ a64_reference(word, address), NULL };
		else if (a64_loads_pointer(word))
			*result =
				(struct guess){ 0, source.page ? elf_dynamic_import(dynamic, slot) :
								 NULL };
		else if ((a64_is_blr(word) || a64_is_br(word)) && source.import &&
			 a64_rn(word) < A64_LR && elf_symbols_at(symbols, address) == function)
			add_got_branch(scan, source.import, address);
	}
}

void a64_find_got_calls(const struct module_code *module, const bool *wanted,
			struct site_list *found)
{
	AUTO_FREE bool *has_site = NEW_ARRAY(bool, module->dynamic->imports.count);
	struct got_scan scan = { module, wanted, has_site, found };

	VEC_FOR_EACH (function, &module->symbols->functions)
		scan_function(&scan, function);
}
