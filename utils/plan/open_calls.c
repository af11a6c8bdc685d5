/* Finds the site at which a call that is under way would have entered. */
#include "arch/remote.h"
#include "utils/base/by_address.h"
#include "utils/plan/module.h"

static uint64_t continuation_of(const struct module_plan *plan, const struct site *site)
{
	return module_data_size(plan) +
	       plan->analysis.continuations.items[site - plan->analysis.list.sites.items];
}

static bool sees_exits(const struct module_plan *plan)
{
	return plan->planner->options.instrumentation == INSTRUMENT_CALLS;
}

static size_t count_got_sites(const struct site_list *list)
{
	size_t count = 0;

	while (count < list->sites.count && list->sites.items[count].kind == SITE_GOT)
		count++;
	return count;
}

/* The first site of the function or PLT entry that starts there, or NULL. */
static const struct site *site_of(const struct site_list *list, uint64_t function)
{
	size_t skipped = count_got_sites(list);
	const VEC(struct site) others = { list->sites.items + skipped, list->sites.count - skipped,
					  0 };
	size_t index = COUNT_BELOW(&others, function);

	return index < others.count && others.items[index].function == function &&
			       others.items[index].kind != SITE_PROBE ?
		       &others.items[index] :
		       NULL;
}

enum open_call module_plan_open_call(const struct module_plan *plan, uint64_t pc,
				     bool was_interrupted, uint64_t *continuation)
{
	struct function function = { 0 };

	if (!sees_exits(plan) ||
	    !(plan->analysis.list.sites.count || plan->hooks.calls_instrumenter) ||
	    !module_plan_function_at(plan, pc - !was_interrupted, &function))
		return OPEN_CALL_NONE;
	const struct site *site = site_of(&plan->analysis.list, function.address);

	if (!site)
		return plan->hooks.calls_instrumenter && strcmp(function.name, "_start") != 0 ?
			       OPEN_CALL_PAIRED :
			       OPEN_CALL_NONE;
	*continuation = continuation_of(plan, site);
	/* Such a port hooks the first instruction, also where the site is a call further in. */
	bool hooks_start = plan->arch->unwinding && site->kind == SITE_HOOK_CALL;

	return pc > (hooks_start ? site->function : site->address) ? OPEN_CALL_HOOKED :
								     OPEN_CALL_TO_COME;
}

/* For a call through a register, which has no target of its own. */
static uint64_t redirected_target(const struct module_plan *plan, uint64_t return_address)
{
	VEC_FOR_EACH (redirect, &plan->analysis.list.redirects) {
		if (redirect->address + plan->arch->call_size == return_address)
			return redirect->site;
	}
	return 0;
}

bool module_plan_library_call(const struct module_plan *plan, uint64_t return_address,
			      uint64_t *continuation)
{
	const struct site_list *list = &plan->analysis.list;
	uint64_t target = plan->arch->remote->call_target(plan->file, return_address) ?:
				  redirected_target(plan, return_address);
	const struct site *site = site_of(list, target);

	for (size_t i = count_got_sites(list); !site && i--;)
		site = list->sites.items[i].function == target ? &list->sites.items[i] : NULL;
	if (!sees_exits(plan) || !site || !site_is_library_call(site))
		return false;
	*continuation = continuation_of(plan, site);
	return true;
}
