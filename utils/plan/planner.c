/* Decides what each program and library gets, and says so where the user did not ask for it. */
#include "utils/plan/planner.h"

#include <errno.h>
#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/static_program.h"
#include "utils/plan/coverage.h"
#include "utils/plan/module.h"
#include "utils/plan/probes.h"
#include "utils/plan/scope.h"
#include "utils/plan/selection.h"
#include "utils/plan/special.h"
#include "utils/trace/symbol_directory.h"

struct planner *planner_new(const struct plan_options *options)
{
	struct planner *planner = NEW(struct planner);

	planner->options = *options;
	planner->selection = patch_selection_new(options);
	/* Now, since this recording may be about to take its place. */
	if (options->patching.symbol_directory)
		log_and_free(symbol_trace_open(options->patching.symbol_directory,
					       &planner->earlier_trace));
	pthread_mutex_init(&planner->lock, NULL);
	return planner;
}

struct error *planner_select_probes(struct planner *planner, const struct arch *arch)
{
	const struct filter_options *filter = &planner->options.rules->options;

	if (!filter->probes.count)
		return NULL;
	return error_wrap(probe_selection_new(&filter->probes, &filter->style, arch->calling,
					      &planner->probes),
			  "-E");
}

void planner_free(struct planner *planner)
{
	if (!planner)
		return;
	VEC_FOR_EACH (plan, &planner->plans)
		module_plan_free(*plan);
	VEC_FREE(&planner->plans);
	string_map_free(&planner->plan_index);
	string_map_free(&planner->sure_names);
	plan_cache_close(planner->cache);
	if (planner->earlier_trace)
		trace_close(planner->earlier_trace);
	patch_selection_free(planner->selection);
	probe_selection_free(planner->probes);
	pthread_mutex_destroy(&planner->lock);
	free(planner);
}

static struct error *check_static_program(const struct planner *planner,
					  const struct elf_file *file)
{
	struct static_program program = { 0 };

	struct error *error =
		static_program_read(file, planner->options.patching.symbol_directory, &program);

	string_map_free(&program.symbols);
	return error;
}

const char *planner_symbol_directory(const struct planner *planner)
{
	return planner->options.patching.symbol_directory;
}

struct error *planner_check_program(struct planner *planner, const char *path, uint16_t *machine)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	AUTO(error_free) struct error *error = elf_file_open(path, &file);

	*machine = EM_NONE;
	if (error && error->code != ENOEXEC)
		return error_hint(TAKE(error), "tracer has to read the program to trace it");
	if (error && scope_may_patch_unasked(planner) &&
	    !planner->options.patching.programs.count && text_ends_with(path, ".py"))
		return error_new(
			"%s: tracing Python's own functions is not supported; with --force, "
			"the native code that it runs is traced",
			path);
	if (error)
		return NULL;
	if (!arch_for_machine(file->machine) ||
	    (file->machine == EM_X86_64 && file->word_size != 8))
		return error_new(
			"%s is for ELF machine %u, which tracer does not know; build it for "
			"x86-64, AArch64 or ARM",
			path, file->machine);
	if (planner->options.instrumentation == INSTRUMENT_BLOCKS &&
	    !arch_for_machine(file->machine)->blocks)
		return error_new(
			"--mode=blocks works only on x86-64 and AArch64, and %s is for %s; --mode=profile gives the call-level exports",
			path, arch_for_machine(file->machine)->name);
	if (file->type != ET_EXEC && (file->type != ET_DYN || file->entry == 0))
		return error_new("%s is not a program; run one that is linked with it", path);
	if (library_is_never_patched(text_base_name(path)))
		return error_new("%s is the loader; name the program that it is to run instead",
				 path);
	if (elf_file_is_static(file))
		TRY(error_wrap(check_static_program(planner, file), "cannot trace %s", path));
	*machine = file->machine;
	return stat(path, &planner->launched) == 0 ? NULL : error_errno("cannot examine %s", path);
}

static uint64_t patchable_functions(const struct analysis *analysis)
{
	uint64_t count = analysis->totals.patched_functions;

	VEC_FOR_EACH (skipped, &analysis->list.skipped)
		count += skipped->reason != SKIP_FRAGMENT && skipped->reason != SKIP_STARTUP &&
			 skipped->reason != SKIP_SANITIZER;
	return count;
}

static void warn_of_reach(const struct module_plan *plan)
{
	size_t count = 0;

	VEC_FOR_EACH (skipped, &plan->analysis.list.skipped)
		count += skipped->reason == SKIP_OUT_OF_REACH;
	if (count)
		log_warning(
			"%zu functions of %s are not patched: a jump reaches %llu MiB, and finds no free memory; %s",
			count, text_base_name(plan->module.path),
			(plan->arch->reach + MIB / 2) / MIB,
			plan->file->type == ET_EXEC ?
				"link it with -pie, or higher up by -Wl,-Ttext-segment=0x1000000" :
				"split it into smaller libraries");
}

static void announce_patching(const struct module_plan *plan, bool is_unasked)
{
	const struct analysis *analysis = &plan->analysis;
	const char *name = text_base_name(plan->module.path);
	uint64_t total = patchable_functions(analysis);
	AUTO_FREE char *share = coverage_text(analysis->totals.patched_functions, total);
	/* A system program may have hundreds of libraries. */
	bool is_minor = plan->role.is_in_system_program && !plan->role.is_executable &&
			module_code_size(plan) < LARGE_CODE;

	if (analysis->list.skipped.count &&
	    analysis->list.skipped.items[0].reason == SKIP_OWN_STACK_WALK) {
		struct module_code code = module_code(plan);

		log_warning("%s is left alone: it holds the runtime of %s, which changed code or "
			    "return addresses would break",
			    name, fragile_runtime(&code));
	} else if (is_unasked && total == 0 && plan->role.is_executable) {
		log_warning("%s has no hooks, and no function was found to patch; for a stripped "
			    "program, give its symbols with --with-syms",
			    name);
	} else if (plan->blocks && !is_minor) {
		log_notice("%s: counting the blocks of %s", name, share);
	} else if (is_unasked && !is_minor) {
		log_notice("%s has no hooks: patched %s", name, share);
	} else if (total) {
		log_verbose("%s: patched %s", name, share);
	}
}

/* With -a, a plan depends on which types can be read, and those may lie in other files. */
static char *cache_key_for(const struct module_plan *plan, const struct choices *choices)
{
	AUTO_FREE char *key = analysis_cache_key(plan, choices);

	if (!key || !plan->planner->options.auto_args)
		return TAKE(key);
	return format_string("%s-%" PRIx64, key, module_types_stamp(plan));
}

static void analyse_or_recall(struct module_plan *plan, const struct choices *choices)
{
	struct planner *planner = plan->planner;
	const struct patch_options *options = &planner->options.patching;
	bool is_scanned = module_has_hooks(plan) || choices->imports.count ||
			  module_needs_system_call_hooks(plan);
	bool is_slow = choices_include(choices, CHOICE_PATCH) || plan->exports.count ||
		       module_is_static(plan) || plan->probes.count ||
		       (is_scanned && module_code_size(plan) >= LARGE_CODE);

	/* A copy is bound to this recording's counters. */
	is_slow &= planner->options.instrumentation != INSTRUMENT_BLOCKS;
	if (is_slow && !planner->cache && !options->no_cache)
		planner->cache = plan_cache_open(options->cache_size ? options->cache_size :
								       DEFAULT_CACHE_SIZE);
	if (is_slow && planner->cache)
		plan->cache_key = cache_key_for(plan, choices);
	if (plan->cache_key && analysis_load(plan)) {
		log_verbose("%s: plan found in the cache", plan->module.path);
		return;
	}
	module_analyse(plan, choices);
	module_measure(plan);
	if (plan->cache_key)
		analysis_store(plan);
}

static void warn_of_unhooked_probes(const struct module_plan *plan)
{
	VEC_FOR_EACH (probe, &plan->probes) {
		bool is_hooked = false;

		VEC_FOR_EACH (site, &plan->analysis.list.sites)
			is_hooked |= site->kind == SITE_PROBE && site->address == probe->address;
		if (!is_hooked)
			log_warning("%s:%s at %#" PRIx64 " in %s cannot be hooked, so its events "
				    "from there are missing",
				    probe->provider, probe->name, probe->address,
				    text_base_name(plan->module.path));
	}
}

static void make_plan(struct module_plan *plan)
{
	const struct plan_options *options = &plan->planner->options;
	const char *name = module_library_name(plan);
	bool is_executable = plan->role.is_executable;

	/* A static program needs its wrappers even so, to follow the programs that it starts. */
	if (!plan->arch || (plan->role.is_ignored && !module_is_static(plan)) ||
	    library_is_never_patched(name))
		return;

	bool lacks_hooks = plan->role.is_in_patched_program && !module_has_hooks(plan);
	bool patches_all = lacks_hooks && (is_executable || scope_takes_library(plan));
	bool traces_library_calls =
		!options->no_libcall &&
		(is_executable || (options->nest_libcall && !library_keeps_its_calls(name)));
	AUTO_CHOICES struct choices choices = { 0 };

	if (!library_is_never_hooked(name) && !plan->role.is_ignored)
		choices = patch_selection_choose(plan->planner->selection, plan, patches_all,
						 traces_library_calls);

	if (plan->planner->probes && !plan->role.is_ignored)
		probe_selection_choose(plan->planner->probes, plan->file, &plan->probes);
	analyse_or_recall(plan, &choices);
	warn_of_unhooked_probes(plan);
	module_lay_out(plan);
	module_publish_exports(plan);
	if (library_is_never_hooked(name))
		return;
	announce_patching(plan, patches_all);
	warn_of_reach(plan);
	if (lacks_hooks && !patches_all && module_code_size(plan) >= LARGE_CODE)
		scope_advise_on_library(plan);
}

static struct module_plan *plan_with_key(const struct planner *planner, const char *key)
{
	const uint64_t *plan = string_map_find(&planner->plan_index, key);

	return plan ? (struct module_plan *)(uintptr_t)*plan : NULL;
}

/* A library's plan depends on what its program awaits of it, which many programs may share. */
static struct error *find_or_make_plan(struct planner *planner, const char *path,
				       struct module_role role, struct module_plan *executable,
				       struct module_plan **out)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return error_errno("cannot examine %s", path);

	AUTO_FREE char *stamp =
		format_string("%jx-%jx-%jx-%jx-%lx", (uintmax_t)status.st_dev,
			      (uintmax_t)status.st_ino, (uintmax_t)status.st_size,
			      (uintmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	AUTO_FREE char *key =
		format_string("%s %d%d%d%d", stamp, role.is_executable, role.is_ignored,
			      role.is_in_patched_program, role.is_in_system_program);
	AUTO_FREE char *own_key = format_string("%s in %p", key, (void *)executable);
	AUTO(module_plan_free) struct module_plan *plan = NULL;

	*out = plan_with_key(planner, own_key);
	if (*out)
		return NULL;
	TRY(module_plan_open(planner, path, role, &plan));

	AUTO_FREE char *shared_key = format_string(
		"%s with %" PRIx64, key, executable ? module_choose_exports(plan, executable) : 0);

	*out = plan_with_key(planner, shared_key);
	if (!*out) {
		plan->file_stamp = TAKE(stamp);
		plan->changed_at = status.st_ctime;
		if (role.is_executable)
			scope_place_program(plan, &status);
		make_plan(plan);
		*out = TAKE(plan);
		string_map_at(&planner->plan_index, shared_key)->value = (uintptr_t)*out;
		pthread_mutex_lock(&planner->lock);
		VEC_PUSH(&planner->plans, *out);
		pthread_mutex_unlock(&planner->lock);
	}
	string_map_at(&planner->plan_index, own_key)->value = (uintptr_t)*out;
	module_await_imports(*out, executable ?: *out);
	scope_count_module(executable ?: *out, *out);
	return NULL;
}

struct error *planner_plan_program(struct planner *planner, const char *path,
				   const char *name_as_run, struct module_plan **out)
{
	struct module_role role = { .is_executable = true,
				    .is_ignored =
					    !planner_wants_program(planner, path, name_as_run) };

	return find_or_make_plan(planner, path, role, NULL, out);
}

struct error *planner_plan(struct planner *planner, const char *path,
			   struct module_plan *executable, struct module_plan **out)
{
	struct module_role role = executable->role;

	role.is_executable = false;
	return find_or_make_plan(planner, path, role, executable, out);
}

void planner_warn_unmatched(struct planner *planner)
{
	patch_selection_warn_unmatched(planner->selection, planner);
	if (planner->probes)
		probe_selection_warn_unmatched(planner->probes);
	scope_advise_on_programs(planner);
}

static bool shows_any_call(const struct module_plan *plan)
{
	VEC_FOR_EACH (site, &plan->analysis.list.sites) {
		if (!(site->traits & SITE_IS_SILENT))
			return true;
	}
	return module_has_hooks(plan);
}

void planner_list_unseen(const struct planner *planner, string_vec *names)
{
	const struct plan_options *options = &planner->options;
	AUTO_STRING_MAP struct string_map listed = { 0 };

	if (!options->force || options->no_libcall ||
	    options->instrumentation == INSTRUMENT_BLOCKS ||
	    patch_selection_has_patches(planner->selection))
		return;
	VEC_FOR_EACH (item, &planner->plans) {
		const struct module_plan *plan = *item;
		const char *name = text_base_name(plan->module.path);

		if (plan->role.is_executable && !plan->role.is_ignored &&
		    plan != planner->launched_plan && !shows_any_call(plan) &&
		    !path_is_system(plan->module.path) && !string_map_at(&listed, name)->value++)
			VEC_PUSH(names, name);
	}
}

static void encode_coverage(const struct module_plan *plan, byte_vec *section)
{
	struct module_coverage coverage = { .path = plan->module.path,
					    .patched = plan->analysis.totals.patched_functions,
					    .total = patchable_functions(&plan->analysis) };

	VEC_FOR_EACH (skipped, &plan->analysis.list.skipped) {
		struct function function = { .name = "" };

		module_plan_function_at(plan, skipped->address, &function);
		VEC_PUSH(&coverage.unpatched, { skipped->address, skipped->size, function.name,
						skip_reason_text(skipped->reason) });
	}
	coverage_encode(&coverage, section);
	VEC_FREE(&coverage.unpatched);
}

void planner_coverage(struct planner *planner, byte_vec *section)
{
	AUTO_STRING_MAP struct string_map listed = { 0 };

	VEC_FOR_EACH (item, &planner->plans) {
		const struct module_plan *plan = *item;

		if (patchable_functions(&plan->analysis) &&
		    string_map_at(&listed, plan->module.identity)->value++ == 0)
			encode_coverage(plan, section);
	}
}
