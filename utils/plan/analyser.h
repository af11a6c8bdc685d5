/* What analysis.c and probe_sites.c share while they gather a module's sites. */
#pragma once

#include "utils/base/by_address.h"
#include "utils/plan/module.h"

struct analyser {
	struct study_request request;
	struct code_study *study; /* NULL until it is needed */
	struct module_plan *plan;
	const struct choices *choices;
	struct module_code code; /* with no symbols or frames until they are needed */
	struct site_list found;
	bool *is_hooked; /* by function: it has a hook call of either kind */
	bool hooks_calls; /* or else only wrappers are wanted */
	const char *fragile_runtime;
	uint64_t lowest_site; /* the addresses that can reach one area */
	uint64_t highest_site;
};

static inline size_t function_index(const struct analyser *analyser, uint64_t address)
{
	return COUNT_UP_TO(&analyser->code.symbols->functions, address) - 1;
}

enum skip_reason analyser_skip_reason(const struct analyser *analyser,
				      const struct elf_function *function);
struct code_study *analyser_study(struct analyser *analyser);

/* probe_sites.c */
void analyse_probes(struct analyser *analyser);
void analyse_system_calls(struct analyser *analyser);
