/* Finds room for the hooks of returns and departures. */
#include "arch/x86_64/windows.h"

static void cover(struct code_study *study, struct exit_site *exit,
		  const struct elf_function *function, enum x86_effort effort,
		  struct site_list *list)
{
	/* A slide needs the stack as a function's entry has it. */
	if (!exit->is_planned && function &&
	    (effort != X86_WITH_SLIDE || exit->entry_point != PLAN_DEPART))
		exit->is_planned = x86_cover(study, function, exit->address, effort, list);
}

void x86_plan_exits(struct code_study *study, struct site_list *list)
{
	const struct elf_symbols *symbols = study->module->symbols;
	const struct elf_function *function = symbols->functions.items;

	VEC_FOR_EACH (site, &list->sites) {
		if (site->kind == SITE_HOOK_CALL)
			x86_cover_dropped(study, site->address, site->size);
	}
	VEC_FOR_EACH (exit, &list->exits) {
		while (function != &VEC_LAST(&symbols->functions) &&
		       function[1].address <= exit->address)
			function++;
		cover(study, exit, function, X86_WITH_PLAIN_JUMP, list);
	}
	VEC_FOR_EACH (exit, &list->exits) {
		if (!exit->is_planned)
			cover(study, exit, elf_symbols_at(symbols, exit->address), X86_WITH_ISLANDS,
			      list);
	}
	for (size_t i = list->exits.count; i-- > 0;) {
		struct exit_site *exit = &list->exits.items[i];

		if (!exit->is_planned)
			cover(study, exit, elf_symbols_at(symbols, exit->address), X86_WITH_SLIDE,
			      list);
	}
	x86_list_windows(study, list);
	x86_study_free(study);
}
