/* The sites in the middle of functions: USDT probes, and the ways to a module's own system calls.
 */
#include "utils/plan/analyser.h"

#include "arch/probing.h"
#include "arch/system_calls.h"
#include "utils/plan/special.h"

/* Gives its function, or NULL if that is to be left alone. */
static const struct elf_function *start_probe(const struct analyser *analyser, uint64_t address,
					      enum plan_entry_point entry_point, struct site *site)
{
	const struct elf_function *function = elf_symbols_at(analyser->code.symbols, address);
	enum skip_reason reason = function ? analyser_skip_reason(analyser, function) : SKIP_DATA;

	if (reason && reason != SKIP_FRAGMENT)
		return NULL;
	*site = (struct site){ .address = address,
			       .function = function->address,
			       .function_size = function->size,
			       .kind = SITE_PROBE,
			       .entry_point = entry_point,
			       .traits = SITE_IS_SILENT,
			       .function_index = (uint32_t)function_index(analyser, address) };
	return function;
}

void analyse_probes(struct analyser *analyser)
{
	struct module_plan *plan = analyser->plan;

	analyser->code = module_code(plan);
	analyser->fragile_runtime = fragile_runtime(&analyser->code);
	VEC_FOR_EACH (probe, &plan->probes) {
		struct site site;
		const struct elf_function *function =
			start_probe(analyser, probe->address, PLAN_PROBE, &site);

		if (function && plan->arch->probing->plan(analyser_study(analyser), function, &site,
							  &analyser->found))
			VEC_PUSH(&plan->analysis.list.sites, site);
	}
}

bool module_needs_system_call_hooks(const struct module_plan *plan)
{
	const char *name = module_library_name(plan);

	return !plan->role.is_ignored && !library_keeps_its_calls(name) &&
	       !library_is_never_hooked(name);
}

static bool may_make_system_calls(const struct module_plan *plan)
{
	VEC_FOR_EACH (section, &plan->file->sections) {
		if (elf_section_is_code(section) &&
		    plan->arch->system_calls->may_be_in(plan->file, section))
			return true;
	}
	return false;
}

static void add_way_in(struct analyser *analyser, struct way_in way)
{
	struct module_plan *plan = analyser->plan;
	const struct usdt_probe *probe = LAST_UP_TO(&plan->probes, way.address);
	struct site site;
	const struct elf_function *function =
		start_probe(analyser, way.address, PLAN_SYSTEM_CALL, &site);

	if (!function || module_is_runtime(plan, function) ||
	    (choice_of(analyser->choices, site.function_index) & CHOICE_UNPATCH) ||
	    (probe && probe->address == way.address))
		return;
	site.hook_place = way.place;
	if (plan->arch->system_calls->plan(analyser_study(analyser), function, &site,
					   &analyser->found))
		VEC_PUSH(&plan->analysis.list.sites, site);
}

/* The wrappers see to those of the C library, and a port that counts blocks to those it counts. */
void analyse_system_calls(struct analyser *analyser)
{
	struct module_plan *plan = analyser->plan;
	AUTO_VEC way_in_vec ways = { 0 };

	if (!module_needs_system_call_hooks(plan) || plan->blocks ||
	    (!analyser->study && !may_make_system_calls(plan)))
		return;
	analyser->code = module_code(plan);
	analyser->fragile_runtime = fragile_runtime(&analyser->code);
	if (analyser->fragile_runtime || !analyser->code.symbols->functions.count)
		return;
	plan->arch->system_calls->find(analyser_study(analyser), &ways);
	SORT_BY_ADDRESS(&ways);
	VEC_FOR_EACH (way, &ways) {
		/* Either side of this branch is a system call. */
		if (way != &VEC_LAST(&ways) && way[1].address == way->address)
			way[1].place = way[1].place == way->place ? way->place : HOOK_BEFORE;
		else
			add_way_in(analyser, *way);
	}
}
