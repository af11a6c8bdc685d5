#include "utils/plan/static_sites.h"

#include "arch/static_loading.h"
#include "utils/plan/special.h"

static const struct static_function functions[] = { STATIC_FUNCTION_ROWS };

uint32_t static_function_index(const struct elf_function *function)
{
	for (uint32_t i = 0; i < COUNT_OF(functions); i++) {
		for (uint32_t alias = 0; alias < function->alias_count; alias++) {
			if (!strcmp(function->aliases[alias].name, functions[i].name))
				return i;
		}
	}
	return NO_INDEX;
}

const char *static_function_wrapper(uint32_t index)
{
	return functions[index].wrapper;
}

bool *static_runtime_callees(const struct module_plan *plan)
{
	const struct elf_symbols *symbols = module_code(plan).symbols;
	bool *is_called = NEW_ARRAY(bool, symbols->functions.count);
	AUTO_VEC u64_vec targets = { 0 }, slots = { 0 };
	const struct elf_section *got = elf_file_section(plan->file, ".got");

	if (got)
		elf_section_pointers(plan->file, got, &slots);
	VEC_FOR_EACH (function, &symbols->functions) {
		if (!module_is_runtime(plan, function) &&
		    function_skip_reason(plan->file, function) != SKIP_STARTUP)
			plan->arch->static_loading->find_callees(plan->file, function, &targets);
	}
	VEC_FOR_EACH (target, &targets) {
		uint64_t slot = got ? (*target - got->address) / plan->file->word_size : 0;

		if (slot < slots.count)
			*target = slots.items[slot];
		const struct elf_function *callee = elf_symbols_at(symbols, *target);

		if (callee && callee->address == *target && module_is_runtime(plan, callee))
			is_called[callee - symbols->functions.items] =
				library_call_is_traced(plan->arch, callee->name);
	}
	return is_called;
}
