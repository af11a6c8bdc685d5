/* Gathers a module's sites from its port: hook calls, patched prologues and library calls. */
#include "utils/plan/analyser.h"

#include <sys/mman.h>

#include "utils/base/by_address.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/plan/capture/libc.h"
#include "utils/plan/special.h"
#include "utils/plan/static_sites.h"

/* The area lies outside the module. If one place cannot serve all the code, it serves most. */
static void find_reachable_code(struct analyser *analyser)
{
	const struct elf_file *file = analyser->code.file;
	size_t sites = analyser->code.dynamic->imports.count +
		       (analyser->code.symbols ? analyser->code.symbols->functions.count : 0);
	uint64_t area_size = MIB + (uint64_t)sites * AREA_BYTES_PER_SITE;
	uint64_t reach = analyser->plan->arch->reach;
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
	analyser->lowest_site = served_from_below >= served_from_above ? 0 : above_limit;
	analyser->highest_site = served_from_below >= served_from_above ? below_limit : UINT64_MAX;
}

static bool is_in_reach(const struct analyser *analyser, uint64_t address)
{
	return address >= analyser->lowest_site && address < analyser->highest_site;
}

static bool has_known_types(const struct module_plan *plan, const struct site *site,
			    const char *name)
{
	if (!site_is_library_call(site) && module_source(plan, site->function).file)
		return true;
	return libc_prototype(name);
}

static void add_site(struct analyser *analyser, struct site site, const char *name, uint8_t choice)
{
	const struct plan_options *options = &analyser->plan->planner->options;

	site.entry_point = PLAN_ENTER;
	if (options->instrumentation == INSTRUMENT_FIRST_CALLS)
		site.entry_point = PLAN_FIRST;
	else if (choice & CHOICE_TRIGGER)
		site.entry_point = PLAN_TRIGGER;
	else if ((choice & CHOICE_CAPTURE) ||
		 (options->auto_args && has_known_types(analyser->plan, &site, name)))
		site.entry_point = PLAN_CAPTURE;
	site.traits = exception_traits(name) & SITE_UNWINDS;
	VEC_PUSH(&analyser->plan->analysis.list.sites, site);
}

static void add_function_site(struct analyser *analyser, struct site site)
{
	site.function_index = (uint32_t)function_index(analyser, site.function);
	add_site(analyser, site, analyser->code.symbols->functions.items[site.function_index].name,
		 choice_of(analyser->choices, site.function_index));
}

static void mark_instrumented(struct analyser *analyser)
{
	analyser->found.sites.count = 0;
	module_find_hook_calls(analyser->plan, true, &analyser->found);
	VEC_FOR_EACH (site, &analyser->found.sites)
		analyser->is_hooked[function_index(analyser, site->function)] = true;
}

static void analyse_hook_calls(struct analyser *analyser)
{
	struct module_plan *plan = analyser->plan;
	bool are_nops = plan->hooks.has_nops;

	analyser->found.sites.count = 0;
	if (are_nops)
		plan->arch->find_hook_nops(&analyser->code, &analyser->found);
	else
		module_find_hook_calls(plan, false, &analyser->found);
	VEC_FOR_EACH (site, &analyser->found.sites) {
		size_t index = function_index(analyser, site->function);
		uint8_t choice = choice_of(analyser->choices, index);

		if (are_nops && !(choice & (CHOICE_PATCH | CHOICE_USE_PAD)))
			continue;
		/* A function built with both kinds of hook counts once. */
		if ((choice & CHOICE_EXCLUDE) || analyser->is_hooked[index])
			VEC_PUSH(&plan->analysis.list.unhooked, *site);
		else if (is_in_reach(analyser, site->address))
			add_function_site(analyser, *site);
		else
			site_list_skip(&analyser->found,
				       &analyser->code.symbols->functions.items[index],
				       SKIP_OUT_OF_REACH);
	}
	VEC_FOR_EACH (site, &analyser->found.sites)
		analyser->is_hooked[function_index(analyser, site->function)] = true;
}

enum skip_reason analyser_skip_reason(const struct analyser *analyser,
				      const struct elf_function *function)
{
	const struct module_code *code = &analyser->code;

	if (analyser->fragile_runtime)
		return SKIP_OWN_STACK_WALK;
	if (code->dynamic->has_text_relocations)
		return SKIP_TEXT_RELOCATIONS;
	if (!elf_file_code(code->file, function->address, MAX(function->size, 1)) ||
	    elf_symbols_mapping_at(code->symbols, function->address) == 'd')
		return SKIP_DATA;
	if (!is_in_reach(analyser, function->address))
		return SKIP_OUT_OF_REACH;
	return function_skip_reason(code->file, function);
}

static void report_progress(const struct study_request *request, double share)
{
	const struct analyser *analyser = CONTAINER_OF(request, const struct analyser, request);

	log_progress("patching %s: %.0f%%", text_base_name(analyser->plan->module.path),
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

struct code_study *analyser_study(struct analyser *analyser)
{
	const struct module_code *code = &analyser->code;
	struct study_request *request = &analyser->request;

	if (analyser->study)
		return analyser->study;
	request->report_progress = report_progress;
	elf_code_pointers(code->file, &request->code_pointers);
	SORT_BY_ADDRESS(&request->code_pointers);
	VEC_FOR_EACH (frame, &code->frames->frames)
		elf_frame_landing_pads(code->frames, frame, &request->landing_pads);
	add_exported_labels(code, &request->landing_pads);
	SORT_BY_ADDRESS(&request->landing_pads);
	elf_sequences(code->file, &request->sequences);
	return analyser->study = analyser->plan->arch->study(code, request);
}

static bool may_hook_exits(const struct analyser *analyser)
{
	const struct plan_options *options = &analyser->plan->planner->options;

	return analyser->hooks_calls && options->instrumentation != INSTRUMENT_FIRST_CALLS &&
	       !options->estimate_return && !analyser->fragile_runtime &&
	       !analyser->code.dynamic->has_text_relocations &&
	       analyser->code.symbols->functions.count;
}

/* `-P .` means the program's own code, as it does where the C library is a module apart. */
static uint8_t patching_flag(const struct analyser *analyser, const struct elf_function *function)
{
	return module_is_runtime(analyser->plan, function) ? CHOICE_IS_NAMED : CHOICE_PATCH;
}

/* Leaves their sites in `found`. The user did not ask for these, and hears of none that fails. */
static void plan_unshown_prologues(struct analyser *analyser, const function_vec *functions)
{
	size_t skipped_count = analyser->found.skipped.count;

	analyser->found.sites.count = 0;
	if (functions->count)
		analyser->plan->arch->plan_prologues(analyser_study(analyser), functions,
						     &analyser->found);
	analyser->found.skipped.count = skipped_count;
}

static void analyse_wrapped_functions(struct analyser *analyser)
{
	struct module_plan *plan = analyser->plan;
	const struct elf_symbols *symbols = analyser->code.symbols;
	AUTO_VEC function_vec functions = { 0 };

	VEC_FOR_EACH (function, &symbols->functions) {
		uint32_t index = module_is_runtime(plan, function) ?
					 static_function_index(function) :
					 NO_INDEX;

		if (index == NO_INDEX)
			continue;
		plan->analysis.totals.static_functions[index] =
			function->address | function->is_thumb;
		if (static_function_wrapper(index) && !analyser_skip_reason(analyser, function))
			VEC_PUSH(&functions, function);
	}
	plan_unshown_prologues(analyser, &functions);
	VEC_FOR_EACH (site, &analyser->found.sites) {
		site->function_index = (uint32_t)function_index(analyser, site->function);
		site->import =
			static_function_index(&symbols->functions.items[site->function_index]);
		site->entry_point = PLAN_WRAP;
		site->traits = SITE_IS_SILENT;
		analyser->is_hooked[site->function_index] = true;
		/* A wrapper needs the stack as its caller left it. */
		if (site->slot_offset == 0)
			VEC_PUSH(&plan->analysis.list.sites, *site);
	}
}

static void analyse_prologues(struct analyser *analyser)
{
	const struct elf_symbols *symbols = analyser->code.symbols;
	AUTO_VEC function_vec functions = { 0 };
	AUTO_FREE bool *has_pad = NEW_ARRAY(bool, symbols->functions.count);
	AUTO_FREE bool *is_called = analyser->choices->takes_runtime_callees ?
					    static_runtime_callees(analyser->plan) :
					    NULL;

	module_mark_pads(analyser->plan, has_pad);
	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];
		uint8_t choice = choice_of(analyser->choices, i);
		uint8_t asking =
			patching_flag(analyser, function) | (has_pad[i] ? CHOICE_USE_PAD : 0);
		bool is_library_call = is_called && is_called[i] && !(choice & CHOICE_EXCLUDE);

		if (!((choice & asking) || is_library_call) || analyser->is_hooked[i])
			continue;

		enum skip_reason reason = analyser_skip_reason(analyser, function);

		if (reason)
			site_list_skip(&analyser->found, function, reason);
		else
			VEC_PUSH(&functions, function);
	}
	if (functions.count == 0)
		return;
	analyser->found.sites.count = 0;
	analyser->plan->arch->plan_prologues(analyser_study(analyser), &functions,
					     &analyser->found);
	VEC_FOR_EACH (site, &analyser->found.sites)
		add_function_site(analyser, *site);
	for (size_t i = 0; i < functions.count; i++)
		analyser->is_hooked[functions.items[i] - symbols->functions.items] = true;
	analyser->plan->analysis.totals.patched_functions = analyser->found.sites.count;
}

static unsigned traits_of_aliases(const struct elf_function *function)
{
	unsigned traits = 0;

	for (uint32_t i = 0; i < function->alias_count; i++)
		traits |= exception_traits(function->aliases[i].name);
	return traits;
}

/* They tell when frames are left with no exit, and which frame goes on. */
static void analyse_exception_functions(struct analyser *analyser)
{
	const struct elf_symbols *symbols = analyser->code.symbols;
	AUTO_VEC function_vec functions = { 0 };

	VEC_FOR_EACH (function, &symbols->functions) {
		if (!analyser->is_hooked[function - symbols->functions.items] &&
		    traits_of_aliases(function) && !analyser_skip_reason(analyser, function))
			VEC_PUSH(&functions, function);
	}
	plan_unshown_prologues(analyser, &functions);
	VEC_FOR_EACH (site, &analyser->found.sites) {
		site->function_index = (uint32_t)function_index(analyser, site->function);
		site->entry_point = PLAN_ENTER;
		site->traits =
			(uint8_t)traits_of_aliases(&symbols->functions.items[site->function_index]);
		VEC_PUSH(&analyser->plan->analysis.list.sites, *site);
	}
}

static void analyse_functions(struct analyser *analyser)
{
	const struct module_hooks *hooks = &analyser->plan->hooks;
	bool patches = choices_include(analyser->choices, CHOICE_PATCH);
	bool has_hook_calls = hooks->calls_profiler || hooks->has_nops;

	if (!patches && !module_has_hooks(analyser->plan) && !analyser->plan->exports.count &&
	    !module_is_static(analyser->plan))
		return;
	analyser->code = module_code(analyser->plan);
	analyser->is_hooked = NEW_ARRAY(bool, analyser->code.symbols->functions.count);
	analyser->fragile_runtime = fragile_runtime(&analyser->code);
	find_reachable_code(analyser);
	if (module_is_static(analyser->plan))
		analyse_wrapped_functions(analyser);
	if (!analyser->hooks_calls)
		return;
	if (hooks->calls_instrumenter)
		mark_instrumented(analyser);
	if (has_hook_calls)
		analyse_hook_calls(analyser);
	if (patches || hooks->has_pads || analyser->choices->takes_runtime_callees)
		analyse_prologues(analyser);
	if (may_hook_exits(analyser))
		analyse_exception_functions(analyser);
}

static void add_library_site(struct analyser *analyser, const struct site *site)
{
	add_site(analyser, *site, analyser->code.dynamic->imports.items[site->import].name,
		 analyser->choices->imports.items[site->import]);
}

static void analyse_got_calls(struct analyser *analyser)
{
	const struct elf_dynamic *dynamic = analyser->code.dynamic;
	AUTO_FREE bool *wanted = NEW_ARRAY(bool, dynamic->imports.count);
	struct site_list found = { 0 };
	bool wants_any = false;

	for (size_t i = 0; i < dynamic->imports.count; i++) {
		wanted[i] = !dynamic->imports.items[i].is_jump_slot &&
			    !(analyser->choices->imports.items[i] & CHOICE_EXCLUDE);
		wants_any |= wanted[i];
	}
	if (!wants_any || !analyser->plan->arch->find_got_calls || dynamic->has_text_relocations)
		return;
	analyser->code = module_code(analyser->plan);
	if (fragile_runtime(&analyser->code))
		return;
	analyser->plan->arch->find_got_calls(&analyser->code, wanted, &found);
	VEC_FOR_EACH (redirect, &found.redirects) {
		if (is_in_reach(analyser, redirect->address))
			VEC_PUSH(&analyser->found.redirects, *redirect);
	}
	VEC_FOR_EACH (site, &found.sites)
		add_library_site(analyser, site);
	site_list_free(&found);
}

static void analyse_library_calls(struct analyser *analyser)
{
	AUTO_VEC plt_entry_vec entries = { 0 };

	analyser->plan->arch->find_plt_entries(&analyser->code, &entries);
	analyse_got_calls(analyser);
	VEC_FOR_EACH (entry, &entries) {
		if (!(analyser->choices->imports.items[entry->site.import] & CHOICE_EXCLUDE) &&
		    is_in_reach(analyser, entry->address))
			add_library_site(analyser, &entry->site);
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

static void analyse_blocks(struct analyser *analyser)
{
	analyser->code = module_code(analyser->plan);
	analyser->fragile_runtime = fragile_runtime(&analyser->code);

	const struct elf_symbols *symbols = analyser->code.symbols;
	AUTO_FREE uint8_t *reasons = NEW_ARRAY(uint8_t, symbols->functions.count);

	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct elf_function *function = &symbols->functions.items[i];
		enum skip_reason reason = analyser_skip_reason(analyser, function);

		/* A cold part goes with its owner, and a copy need not be entered by a call. */
		if (reason != SKIP_FRAGMENT &&
		    !(choice_of(analyser->choices, i) & patching_flag(analyser, function)))
			reasons[i] = SKIP_UNASKED;
		else if (reason != SKIP_FRAGMENT && reason != SKIP_STARTUP)
			reasons[i] = reason;
	}
	module_analyse_blocks(analyser->plan, reasons);
}

void module_analyse(struct module_plan *plan, const struct choices *choices)
{
	struct site_list *list = &plan->analysis.list;
	struct analyser analyser = { .plan = plan,
				     .choices = choices,
				     .code = { .file = plan->file, .dynamic = plan->dynamic } };

	find_reachable_code(&analyser);
	if (plan->planner->options.instrumentation == INSTRUMENT_BLOCKS) {
		if (plan->arch->blocks && choices_include(choices, CHOICE_PATCH))
			analyse_blocks(&analyser);
	} else {
		analyser.hooks_calls = !plan->role.is_ignored;
	}
	if (analyser.hooks_calls || module_is_static(plan)) {
		analyse_functions(&analyser);
		if (choices->imports.count)
			analyse_library_calls(&analyser);
		if (plan->probes.count)
			analyse_probes(&analyser);
	}
	analyse_system_calls(&analyser);
	order_sites(list);
	VEC_APPEND(&list->windows, analyser.found.windows.items, analyser.found.windows.count);
	VEC_APPEND(&list->redirects, analyser.found.redirects.items,
		   analyser.found.redirects.count);
	VEC_APPEND(&list->skipped, analyser.found.skipped.items, analyser.found.skipped.count);
	SORT_BY_ADDRESS(&list->unhooked);
	SORT_BY_ADDRESS(&list->redirects);
	SORT_BY_ADDRESS(&list->skipped);
	if (analyser.is_hooked && may_hook_exits(&analyser))
		module_analyse_exits(
			plan, analyser_study(&analyser), &analyser.request,
			(struct address_range){ analyser.lowest_site, analyser.highest_site });
	else if (analyser.study)
		plan->arch->plan_exits(analyser.study, list);
	SORT_BY_ADDRESS(&list->windows);
	SORT_BY_ADDRESS(&list->redirects);
	log_progress_end();
	site_list_free(&analyser.found);
	VEC_FREE(&analyser.request.code_pointers);
	VEC_FREE(&analyser.request.landing_pads);
	VEC_FREE(&analyser.request.sequences);
	free(analyser.is_hooked);
}

void analysis_free(struct analysis *analysis)
{
	if (analysis->mapping) {
		munmap(analysis->mapping, analysis->mapping_size);
	} else {
		site_list_free(&analysis->list);
		VEC_FREE(&analysis->continuations);
		VEC_FREE(&analysis->own_code);
		VEC_FREE(&analysis->awaited_imports);
		VEC_FREE(&analysis->sure_exports);
	}
	*analysis = (struct analysis){ 0 };
}
