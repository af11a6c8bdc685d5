/*
 * A library call ends at an exit of the library's own function, and so does a tail call into a
 * library. The loader reports a program before its libraries, and a library mostly before those
 * that it needs. So each module leaves the names that it awaits, and a later one that exports them
 * has their exits watched. A call of any other gets an estimated exit.
 */
#include "utils/plan/module.h"

#include <xxhash.h>

#include "utils/base/by_address.h"
#include "utils/plan/special.h"
#include "utils/plan/static_sites.h"

uint64_t module_choose_exports(struct module_plan *library, const struct module_plan *executable)
{
	const struct plan_options *options = &library->planner->options;
	AUTO_VEC elf_export_vec exports = { 0 };
	uint64_t hash = 0;

	if (options->instrumentation != INSTRUMENT_CALLS || options->estimate_return ||
	    !library->arch || library->role.is_ignored)
		return 0;
	elf_dynamic_exports(library->file, &exports);
	VEC_FOR_EACH (export, &exports) {
		/* Then any library may call it, also one that comes later. */
		bool is_awaited = (options->nest_libcall && !options->no_libcall &&
				   !library_is_never_hooked(module_library_name(library))) ||
				  string_map_find(&executable->awaited_names, export->name);

		if ((!is_awaited && !exception_traits(export->name)) ||
		    !elf_file_code(library->file, export->address, 1))
			continue;
		VEC_PUSH(&library->exports, *export);
		hash = XXH3_64bits_withSeed(export->name, strlen(export->name), hash);
	}
	return hash;
}

void module_await_imports(const struct module_plan *plan, struct module_plan *executable)
{
	const struct elf_import *imports = plan->dynamic->imports.items;
	bool calls_libraries = false;

	VEC_FOR_EACH (index, &plan->analysis.awaited_imports)
		string_map_at(&executable->awaited_names, imports[*index].name);
	VEC_FOR_EACH (site, &plan->analysis.list.sites) {
		if (site->entry_point == PLAN_WRAP)
			string_map_at(&executable->awaited_names,
				      static_function_wrapper(site->import));
		if (!site_is_library_call(site))
			continue;
		string_map_at(&executable->awaited_names, imports[site->import].name);
		calls_libraries = true;
	}
	/* A library may jump to a function that it was given, as a stream does to std::endl. */
	VEC_FOR_EACH (import, &plan->dynamic->imports) {
		if (calls_libraries && !import->is_jump_slot && !import->is_defined &&
		    library_call_is_traced(plan->arch, import->name))
			string_map_at(&executable->awaited_names, import->name);
	}
	/* Under an emulator, libmcount hands the one on to the other. */
	if (string_map_find(&executable->awaited_names, "vfork"))
		string_map_at(&executable->awaited_names, "fork");
}

enum { NAME_IS_SURE = 1, NAME_IS_UNSURE = 2 };

void module_publish_exports(const struct module_plan *library)
{
	struct planner *planner = library->planner;

	pthread_mutex_lock(&planner->lock);
	VEC_FOR_EACH (export, &library->exports) {
		const uint64_t *sure = LAST_UP_TO(&library->analysis.sure_exports, export->address);

		string_map_at(&planner->sure_names, export->name)->value |=
			sure && *sure == export->address ? NAME_IS_SURE : NAME_IS_UNSURE;
	}
	pthread_mutex_unlock(&planner->lock);
}

unsigned module_plan_site_traits(const struct module_plan *plan, uint64_t continuation)
{
	const struct site *site = module_site_at(plan, continuation);
	struct planner *planner = plan->planner;

	if (!site || !site_is_library_call(site) || planner->options.estimate_return ||
	    planner->options.instrumentation == INSTRUMENT_FIRST_CALLS)
		return site ? site->traits : 0;
	const char *name = plan->dynamic->imports.items[site->import].name;

	if (name_is_of_vdso(name))
		return SITE_ENDS_PROMPTLY;
	pthread_mutex_lock(&planner->lock);
	const uint64_t *verdict = string_map_find(&planner->sure_names, name);
	bool is_sure = verdict && *verdict == NAME_IS_SURE;

	pthread_mutex_unlock(&planner->lock);
	return site->traits | SITE_MAKES_TAIL_CALLS | (is_sure ? SITE_HAS_SURE_EXIT : 0);
}
