/* Recognises the hooks that compilers leave in a module. */
#include "utils/plan/module.h"

#include "utils/base/by_address.h"
#include "utils/plan/special.h"

#define PATCHABLE_ENTRIES "__patchable_function_entries"
#define XRAY_SLEDS "xray_instr_map"
#define INSTRUMENTER_HOOK "__cyg_profile_func_enter"

/* An XRay record is four words: the sled, its function, and bytes for kind, flag and version. */
#define XRAY_RECORD_WORDS 4
#define XRAY_ENTRY 0
#define XRAY_ENTRY_WITH_ARGUMENTS 3
#define XRAY_RELATIVE_VERSION 2

/* A pad follows at most a landing instruction: endbr64 or bti. */
#define LANDING_SIZE 4

static bool has_hook_nops(const struct module_plan *plan)
{
	struct module_code code = module_code(plan);
	struct site_list found = { 0 };

	plan->arch->find_hook_nops(&code, &found);

	bool has_any = found.sites.count > 0;

	site_list_free(&found);
	return has_any;
}

/* A static program has in its C library what another would import. */
static void list_outside_functions(const struct module_plan *plan, hook_target_vec *targets)
{
	VEC_FOR_EACH (import, &plan->dynamic->imports) {
		if (!import->is_defined)
			VEC_PUSH(targets, { .name = import->name, .slot = import->slot });
	}
	if (!module_is_static(plan))
		return;
	const struct elf_symbols *symbols = module_code(plan).symbols;

	VEC_FOR_EACH (function, &symbols->functions) {
		for (uint32_t i = 0; module_is_runtime(plan, function) && i < function->alias_count;
		     i++)
			VEC_PUSH(targets,
				 { function->aliases[i].name, .plt_entry = function->address });
	}
}

struct module_hooks module_find_hooks(const struct module_plan *plan)
{
	struct module_hooks hooks = { .has_pads = elf_file_section(plan->file, PATCHABLE_ENTRIES) ||
						  elf_file_section(plan->file, XRAY_SLEDS) };
	bool was_built_for_profiling = elf_file_section(plan->file, "__mcount_loc");
	AUTO_VEC hook_target_vec targets = { 0 };

	list_outside_functions(plan, &targets);
	VEC_FOR_EACH (target, &targets) {
		hooks.calls_profiler |= name_is_listed(plan->arch->hook_names, target->name);
		hooks.calls_instrumenter |= strcmp(target->name, INSTRUMENTER_HOOK) == 0;
		was_built_for_profiling |= strcmp(target->name, "__monstartup") == 0;
	}
	/* A static glibc has one function for both of its hooks, so a call does not say which. */
	hooks.calls_instrumenter &= !module_is_static(plan);
	hooks.has_nops = was_built_for_profiling && !hooks.calls_profiler &&
			 plan->file->type == ET_EXEC && plan->arch->find_hook_nops &&
			 has_hook_nops(plan);
	return hooks;
}

bool module_has_hooks(const struct module_plan *plan)
{
	const struct module_hooks *hooks = &plan->hooks;

	return hooks->calls_profiler || hooks->calls_instrumenter || hooks->has_nops ||
	       hooks->has_pads;
}

void module_find_hook_calls(const struct module_plan *plan, bool instrumenter,
			    struct site_list *found)
{
	static const char *const instrumenter_names[] = { INSTRUMENTER_HOOK, NULL };
	const char *const *names = instrumenter ? instrumenter_names : plan->arch->hook_names;
	struct module_code code = module_code(plan);
	AUTO_VEC plt_entry_vec entries = { 0 };
	AUTO_VEC hook_target_vec outside = { 0 }, targets = { 0 };

	plan->arch->find_plt_entries(&code, &entries);
	list_outside_functions(plan, &outside);
	VEC_FOR_EACH (target, &outside) {
		if (!name_is_listed(names, target->name))
			continue;
		VEC_FOR_EACH (entry, &entries) {
			if (plan->dynamic->imports.items[entry->site.import].slot == target->slot)
				target->plt_entry = entry->address;
		}
		VEC_PUSH(&targets, *target);
	}
	plan->arch->find_hook_calls(&code, &targets, found);
}

/* -fpatchable-function-entry=N,M points M NOPs before the function. */
static void mark_pad(const struct elf_symbols *symbols, uint64_t address, bool *has_pad)
{
	const struct elf_function *function = elf_symbols_at(symbols, address);
	/* A function with no size of its own seems to cover the pad of the next. */
	bool may_have_landing = function && (!function->alias_count || function->aliases->size);
	bool is_inside =
		function && address - function->address <= (may_have_landing ? LANDING_SIZE : 0);
	size_t index = is_inside ? (size_t)(function - symbols->functions.items) :
				   COUNT_UP_TO(&symbols->functions, address);

	/* The entry of a function that the linker discarded is 0. */
	if (address && index < symbols->functions.count)
		has_pad[index] = true;
}

static void mark_sleds(const struct module_plan *plan, const struct elf_section *section,
		       bool *has_pad)
{
	const struct elf_symbols *symbols = module_code(plan).symbols;
	size_t word_size = plan->file->word_size;
	AUTO_VEC u64_vec words = { 0 };

	elf_section_pointers(plan->file, section, &words);
	for (size_t i = 0; i + XRAY_RECORD_WORDS <= words.count; i += XRAY_RECORD_WORDS) {
		const uint8_t *tail = section->bytes + (i + 2) * word_size;
		uint64_t sled = words.items[i];

		if (tail[2] >= XRAY_RELATIVE_VERSION)
			sled += section->address + i * word_size;
		if (tail[0] == XRAY_ENTRY || tail[0] == XRAY_ENTRY_WITH_ARGUMENTS)
			mark_pad(symbols, word_size == 4 ? (uint32_t)sled : sled, has_pad);
	}
}

void module_mark_pads(const struct module_plan *plan, bool *has_pad)
{
	const struct elf_section *entries = elf_file_section(plan->file, PATCHABLE_ENTRIES);
	const struct elf_section *sleds = elf_file_section(plan->file, XRAY_SLEDS);
	const struct elf_symbols *symbols = module_code(plan).symbols;
	AUTO_VEC u64_vec pads = { 0 };

	if (entries)
		elf_section_pointers(plan->file, entries, &pads);
	VEC_FOR_EACH (pad, &pads)
		mark_pad(symbols, *pad, has_pad);
	if (sleds)
		mark_sleds(plan, sleds, has_pad);
}
