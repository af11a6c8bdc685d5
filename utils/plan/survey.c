/* Gathers a module's sites from its port: hook calls, patched prologues and library calls. */
#include "utils/plan/module.h"

#include <sys/mman.h>

#include "arch/blocks.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/by_address.h"
#include "utils/plan/capture/libc.h"
#include "utils/plan/special.h"

/* More than a site's thunk and data take, on average, in any port. */
#define AREA_BYTES_PER_SITE 192

struct surveyor {
	struct study_request request;
	struct code_study *study; /* NULL until it is needed */
	struct module_plan *plan;
	const struct choices *choices;
	struct module_code code; /* with no symbols or frames until they are needed */
	struct site_list found;
	bool *is_hooked; /* by function: it has a hook call of either kind */
	const char *fragile_runtime;
	uint64_t lowest_site; /* the addresses that can reach one area */
	uint64_t highest_site;
};

static size_t function_index(const struct surveyor *surveyor, uint64_t address)
{
	return COUNT_UP_TO(&surveyor->code.symbols->functions, address) - 1;
}

/* The area lies outside the module. If one place cannot serve all the code, it serves most. */
static void find_reachable_code(struct surveyor *surveyor)
{
	const struct elf_file *file = surveyor->code.file;
	size_t sites = surveyor->code.dynamic->imports.count +
		       (surveyor->code.symbols ? surveyor->code.symbols->functions.count : 0);
	uint64_t area_size = MIB + (uint64_t)sites * AREA_BYTES_PER_SITE;
	uint64_t reach = surveyor->plan->arch->reach;
	uint64_t slack = reach - MIN(reach, area_size);
	bool fits_below = file->type != ET_EXEC || file->start > area_size;
	uint64_t below_limit = fits_below ? file->start + slack : 0;
	uint64_t above_limit = file->end - MIN(file->end, slack);
	uint64_t served_from_below = 0;
	uint64_t served_from_above = 0;

	VEC_FOR_EACH (section, &file->sections) {
		uint64_t end = section->address + section->size;

		if (!elf_section_is_code(section))
			continue;
		served_from_below += MIN(end, below_limit) - MIN(section->address, below_limit);
		served_from_above += MAX(end, above_limit) - MAX(section->address, above_limit);
	}
	surveyor->lowest_site = served_from_below >= served_from_above ? 0 : above_limit;
	surveyor->highest_site = served_from_below >= served_from_above ? below_limit : UINT64_MAX;
}

static bool is_in_reach(const struct surveyor *surveyor, uint64_t address)
{
	return address >= surveyor->lowest_site && address < surveyor->highest_site;
}

static bool has_known_types(const struct module_plan *plan, const struct site *site,
			    const char *name)
{
	if (!site_is_library_call(site) && module_source(plan, site->function).file)
		return true;
	return libc_prototype(name);
}

static void add_site(struct surveyor *surveyor, struct site site, const char *name, uint8_t choice)
{
	const struct plan_options *options = &surveyor->plan->planner->options;

	site.entry_point = PLAN_ENTER;
	if (options->first_only)
		site.entry_point = PLAN_FIRST;
	else if ((choice & CHOICE_CAPTURE) ||
		 (options->auto_args && has_known_types(surveyor->plan, &site, name)))
		site.entry_point = PLAN_CAPTURE;
	site.traits = exception_traits(name) & SITE_UNWINDS;
	VEC_PUSH(&surveyor->plan->survey.list.sites, site);
}

static void add_function_site(struct surveyor *surveyor, struct site site)
{
	site.function_index = (uint32_t)function_index(surveyor, site.function);
	add_site(surveyor, site, surveyor->code.symbols->functions.items[site.function_index].name,
		 choice_of(surveyor->choices, site.function_index));
}

static void mark_instrumented(struct surveyor *surveyor)
{
	surveyor->found.sites.count = 0;
	module_find_hook_calls(surveyor->plan, true, &surveyor->found);
	VEC_FOR_EACH (site, &surveyor->found.sites)
		surveyor->is_hooked[function_index(surveyor, site->function)] = true;
}

static void survey_hook_calls(struct surveyor *surveyor)
{
	struct module_plan *plan = surveyor->plan;
	bool are_nops = plan->hooks.has_nops;

	surveyor->found.sites.count = 0;
	if (are_nops)
		plan->arch->find_hook_nops(&surveyor->code, &surveyor->found);
	else
		module_find_hook_calls(plan, false, &surveyor->found);
	VEC_FOR_EACH (site, &surveyor->found.sites) {
		size_t index = function_index(surveyor, site->function);
		uint8_t choice = choice_of(surveyor->choices, index);

		if (are_nops && !(choice & (CHOICE_PATCH | CHOICE_USE_PAD)))
			continue;
		/* A function built with both kinds of hook counts once. */
		if ((choice & CHOICE_EXCLUDE) || surveyor->is_hooked[index])
			VEC_PUSH(&plan->survey.list.unhooked, *site);
		else if (is_in_reach(surveyor, site->address))
			add_function_site(surveyor, *site);
		else
			site_list_skip(&surveyor->found,
				       &surveyor->code.symbols->functions.items[index],
				       SKIP_OUT_OF_REACH);
	}
	VEC_FOR_EACH (site, &surveyor->found.sites)
		surveyor->is_hooked[function_index(surveyor, site->function)] = true;
}

static enum skip_reason reason_to_skip(const struct surveyor *surveyor,
				       const struct elf_function *function)
{
	const struct module_code *code = &surveyor->code;

	if (surveyor->fragile_runtime)
		return SKIP_OWN_STACK_WALK;
	if (code->dynamic->has_text_relocations)
		return SKIP_TEXT_RELOCATIONS;
	if (!elf_file_code(code->file, function->address, MAX(function->size, 1)) ||
	    elf_symbols_mapping_at(code->symbols, function->address) == 'd')
		return SKIP_DATA;
	if (!is_in_reach(surveyor, function->address))
		return SKIP_OUT_OF_REACH;
	return function_skip_reason(code->file, function);
}

static void report_progress(const struct study_request *request, double share)
{
	const struct surveyor *surveyor = CONTAINER_OF(request, const struct surveyor, request);

	log_progress("patching %s: %.0f%%", text_base_name(surveyor->plan->module.path),
		     100 * share);
}

/* Another module may enter a function in its middle. */
static void add_exported_labels(const struct module_code *code, u64_vec *labels)
{
	AUTO_VEC elf_export_vec exports = { 0 };

	elf_dynamic_exports(code->file, &exports);
	VEC_FOR_EACH (export, &exports) {
		const struct elf_function *function =
			elf_symbols_at(code->symbols, export->address);

		if (function && function->address != export->address)
			VEC_PUSH(labels, export->address);
	}
}

static struct code_study *study(struct surveyor *surveyor)
{
	const struct module_code *code = &surveyor->code;
	struct study_request *request = &surveyor->request;

	if (surveyor->study)
		return surveyor->study;
	request->report_progress = report_progress;
	elf_code_pointers(code->file, &request->code_pointers);
	SORT_BY_ADDRESS(&request->code_pointers);
	VEC_FOR_EACH (frame, &code->frames->frames)
		elf_frame_landing_pads(code->frames, frame, &request->landing_pads);
	add_exported_labels(code, &request->landing_pads);
	SORT_BY_ADDRESS(&request->landing_pads);
	return surveyor->study = surveyor->plan->arch->study(code, request);
}

static bool may_hook_exits(const struct surveyor *surveyor)
{
	const struct plan_options *options = &surveyor->plan->planner->options;

	return !options->first_only && !options->estimate_return && !surveyor->fragile_runtime &&
	       !surveyor->code.dynamic->has_text_relocations &&
	       surveyor->code.symbols->functions.count;
}

static void survey_prologues(struct surveyor *surveyor)
{
	const struct elf_symbols *symbols = surveyor->code.symbols;
	AUTO_VEC function_vec functions = { 0 };
	AUTO_FREE bool *has_pad = NEW_ARRAY(bool, symbols->functions.count);

	module_mark_pads(surveyor->plan, has_pad);
	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];
		uint8_t asking = CHOICE_PATCH | (has_pad[i] ? CHOICE_USE_PAD : 0);

		if (!(choice_of(surveyor->choices, i) & asking) || surveyor->is_hooked[i])
			continue;

		enum skip_reason reason = reason_to_skip(surveyor, function);

		if (reason)
			site_list_skip(&surveyor->found, function, reason);
		else
			VEC_PUSH(&functions, function);
	}
	if (functions.count == 0)
		return;
	surveyor->found.sites.count = 0;
	surveyor->plan->arch->plan_prologues(study(surveyor), &functions, &surveyor->found);
	VEC_FOR_EACH (site, &surveyor->found.sites)
		add_function_site(surveyor, *site);
	for (size_t i = 0; i < functions.count; i++)
		surveyor->is_hooked[functions.items[i] - symbols->functions.items] = true;
	surveyor->plan->survey.totals.patched_functions = surveyor->found.sites.count;
}

static unsigned traits_of_aliases(const struct elf_function *function)
{
	unsigned traits = 0;

	for (uint32_t i = 0; i < function->alias_count; i++)
		traits |= exception_traits(function->aliases[i].name);
	return traits;
}

/* They tell when frames are left with no exit, and which frame goes on. */
static void survey_exception_functions(struct surveyor *surveyor)
{
	const struct elf_symbols *symbols = surveyor->code.symbols;
	size_t skipped_count = surveyor->found.skipped.count;
	AUTO_VEC function_vec functions = { 0 };

	VEC_FOR_EACH (function, &symbols->functions) {
		if (!surveyor->is_hooked[function - symbols->functions.items] &&
		    traits_of_aliases(function) && !reason_to_skip(surveyor, function))
			VEC_PUSH(&functions, function);
	}
	if (functions.count == 0)
		return;
	surveyor->found.sites.count = 0;
	surveyor->plan->arch->plan_prologues(study(surveyor), &functions, &surveyor->found);
	surveyor->found.skipped.count = skipped_count;
	VEC_FOR_EACH (site, &surveyor->found.sites) {
		site->function_index = (uint32_t)function_index(surveyor, site->function);
		site->entry_point = PLAN_ENTER;
		site->traits =
			(uint8_t)traits_of_aliases(&symbols->functions.items[site->function_index]);
		VEC_PUSH(&surveyor->plan->survey.list.sites, *site);
	}
}

static void survey_functions(struct surveyor *surveyor)
{
	const struct module_hooks *hooks = &surveyor->plan->hooks;
	bool patches = choices_include(surveyor->choices, CHOICE_PATCH);
	bool has_hook_calls = hooks->calls_profiler || hooks->has_nops;

	if (!patches && !module_has_hooks(surveyor->plan) && !surveyor->plan->exports.count)
		return;
	surveyor->code = module_code(surveyor->plan);
	surveyor->is_hooked = NEW_ARRAY(bool, surveyor->code.symbols->functions.count);
	surveyor->fragile_runtime = fragile_runtime(&surveyor->code);
	find_reachable_code(surveyor);
	if (hooks->calls_instrumenter)
		mark_instrumented(surveyor);
	if (has_hook_calls)
		survey_hook_calls(surveyor);
	if (patches || hooks->has_pads)
		survey_prologues(surveyor);
	if (may_hook_exits(surveyor))
		survey_exception_functions(surveyor);
}

static void add_library_site(struct surveyor *surveyor, const struct site *site)
{
	add_site(surveyor, *site, surveyor->code.dynamic->imports.items[site->import].name,
		 surveyor->choices->imports.items[site->import]);
}

static void survey_got_calls(struct surveyor *surveyor)
{
	const struct elf_dynamic *dynamic = surveyor->code.dynamic;
	AUTO_FREE bool *wanted = NEW_ARRAY(bool, dynamic->imports.count);
	struct site_list found = { 0 };
	bool wants_any = false;

	for (size_t i = 0; i < dynamic->imports.count; i++) {
		wanted[i] = !dynamic->imports.items[i].is_jump_slot &&
			    !(surveyor->choices->imports.items[i] & CHOICE_EXCLUDE);
		wants_any |= wanted[i];
	}
	if (!wants_any || !surveyor->plan->arch->find_got_calls || dynamic->has_text_relocations)
		return;
	surveyor->code = module_code(surveyor->plan);
	if (fragile_runtime(&surveyor->code))
		return;
	surveyor->plan->arch->find_got_calls(&surveyor->code, wanted, &found);
	VEC_FOR_EACH (redirect, &found.redirects) {
		if (is_in_reach(surveyor, redirect->address))
			VEC_PUSH(&surveyor->found.redirects, *redirect);
	}
	VEC_FOR_EACH (site, &found.sites)
		add_library_site(surveyor, site);
	site_list_free(&found);
}

static void survey_library_calls(struct surveyor *surveyor)
{
	AUTO_VEC plt_entry_vec entries = { 0 };

	surveyor->plan->arch->find_plt_entries(&surveyor->code, &entries);
	survey_got_calls(surveyor);
	VEC_FOR_EACH (entry, &entries) {
		if (!(surveyor->choices->imports.items[entry->site.import] & CHOICE_EXCLUDE) &&
		    is_in_reach(surveyor, entry->address))
			add_library_site(surveyor, &entry->site);
	}
}

/* As struct site_list promises: every SITE_GOT, and then the others by address. */
static void order_sites(struct site_list *list)
{
	AUTO_VEC VEC(struct site) got_sites = { 0 };
	size_t kept = list->sites.count;

	SORT_BY_ADDRESS(&list->sites);
	for (size_t i = list->sites.count; i-- > 0;) {
		if (list->sites.items[i].kind == SITE_GOT)
			VEC_PUSH(&got_sites, list->sites.items[i]);
		else
			list->sites.items[--kept] = list->sites.items[i];
	}
	VEC_FOR_EACH (site, &got_sites)
		list->sites.items[--kept] = *site;
}

static void survey_blocks(struct surveyor *surveyor)
{
	surveyor->code = module_code(surveyor->plan);
	surveyor->fragile_runtime = fragile_runtime(&surveyor->code);

	const struct elf_symbols *symbols = surveyor->code.symbols;
	AUTO_FREE uint8_t *reasons = NEW_ARRAY(uint8_t, symbols->functions.count);

	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];
		enum skip_reason reason = reason_to_skip(surveyor, function);

		/* A cold part goes with its owner, and a copy need not be entered by a call. */
		if (reason != SKIP_FRAGMENT && !(choice_of(surveyor->choices, i) & CHOICE_PATCH))
			reasons[i] = SKIP_UNASKED;
		else if (reason != SKIP_FRAGMENT && reason != SKIP_STARTUP)
			reasons[i] = reason;
	}
	module_survey_blocks(surveyor->plan, reasons);
}

void module_survey(struct module_plan *plan, const struct choices *choices)
{
	struct site_list *list = &plan->survey.list;
	struct surveyor surveyor = { .plan = plan,
				     .choices = choices,
				     .code = { .file = plan->file, .dynamic = plan->dynamic } };

	find_reachable_code(&surveyor);
	if (plan->planner->options.counts_blocks) {
		if (plan->file->machine == BLOCK_COPY_MACHINE &&
		    choices_include(choices, CHOICE_PATCH))
			survey_blocks(&surveyor);
		return;
	}
	survey_functions(&surveyor);
	if (choices->imports.count)
		survey_library_calls(&surveyor);
	order_sites(list);
	VEC_APPEND(&list->windows, surveyor.found.windows.items, surveyor.found.windows.count);
	VEC_APPEND(&list->redirects, surveyor.found.redirects.items,
		   surveyor.found.redirects.count);
	VEC_APPEND(&list->skipped, surveyor.found.skipped.items, surveyor.found.skipped.count);
	SORT_BY_ADDRESS(&list->unhooked);
	SORT_BY_ADDRESS(&list->redirects);
	SORT_BY_ADDRESS(&list->skipped);
	if (surveyor.is_hooked && may_hook_exits(&surveyor))
		module_survey_exits(
			plan, study(&surveyor), &surveyor.request,
			(struct address_range){ surveyor.lowest_site, surveyor.highest_site });
	else if (surveyor.study)
		plan->arch->plan_exits(surveyor.study, list);
	SORT_BY_ADDRESS(&list->windows);
	SORT_BY_ADDRESS(&list->redirects);
	log_progress_end();
	site_list_free(&surveyor.found);
	VEC_FREE(&surveyor.request.code_pointers);
	VEC_FREE(&surveyor.request.landing_pads);
	free(surveyor.is_hooked);
}

void survey_free(struct survey *survey)
{
	if (survey->mapping) {
		munmap(survey->mapping, survey->mapping_size);
	} else {
		site_list_free(&survey->list);
		VEC_FREE(&survey->continuations);
		VEC_FREE(&survey->awaited_imports);
		VEC_FREE(&survey->sure_exports);
	}
	*survey = (struct survey){ 0 };
}
