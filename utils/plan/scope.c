#include "utils/plan/scope.h"

#include <fnmatch.h>

#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/plan/selection.h"
#include "utils/plan/special.h"

bool planner_wants_program(const struct planner *planner, const char *path, const char *name_as_run)
{
	if (planner->options.patching.programs.count == 0)
		return true;

	AUTO_FREE char *real_path = realpath(path, NULL);
	bool matches_as_run =
		patch_selection_takes_program(planner->selection, text_base_name(name_as_run));

	return patch_selection_takes_program(planner->selection,
					     text_base_name(real_path ? real_path : path)) ||
	       matches_as_run;
}

bool scope_may_patch_unasked(const struct planner *planner)
{
	return !planner->options.force && !patch_selection_has_patches(planner->selection);
}

/* As PostgreSQL's programs and git's do. */
static bool share_own_directory(const char *path, const char *other)
{
	static const char *const common[] = { "/bin/",	    "/sbin/",	     "/usr/bin/",
					      "/usr/sbin/", "/usr/libexec/", NULL };
	AUTO_FREE char *directory = copy_prefix(path, (size_t)(text_base_name(path) - path));

	return !name_is_listed(common, directory) && text_starts_with(other, directory) &&
	       text_base_name(other) == other + strlen(directory);
}

/*
 * The program that the user named is patched, by either means. One that it starts is patched only
 * if the first was and it is no stranger from the system: a shell or a linker would drown the
 * trace.
 */
static bool is_patched_program(const struct module_plan *plan, const struct stat *status)
{
	struct planner *planner = plan->planner;
	const char *path = plan->module.path;
	bool is_launched = file_status_is_same(status, &planner->launched);

	if (is_launched)
		planner->launched_plan = plan;
	if (plan->role.is_ignored || !scope_may_patch_unasked(planner) || module_has_hooks(plan))
		return false;
	if (planner->options.patching.programs.count)
		return true;
	if (is_launched) {
		planner->patched_launched = plan;
		return true;
	}
	/* The first is a script, or libmcount could not run in it. */
	if (!planner->launched_plan)
		return !path_is_system(path);
	return planner->patched_launched &&
	       (!path_is_system(path) ||
		share_own_directory(path, planner->patched_launched->module.path));
}

void scope_place_program(struct module_plan *program, const struct stat *status)
{
	struct module_role *role = &program->role;

	role->is_in_patched_program = is_patched_program(program, status);
	role->is_in_system_program =
		role->is_in_patched_program && path_is_system(program->module.path);
}

static bool is_runtime(const char *name, const char *path)
{
	/* The rest of glibc, and of what compilers link unasked. */
	static const char *const parts[] = {
		"libanl.so.*",	   "libatomic.so.*", "libdl.so.*", "libmvec.so.*", "libnss_*",
		"libpthread.so.*", "libresolv.so.*", "librt.so.*", "libutil.so.*", NULL
	};

	/* With no path, only the runtimes count as the system's. */
	return library_is_system(name, "") || name_is_listed(parts, name) ||
	       fnmatch("*/gconv/*", path, 0) == 0;
}

bool scope_takes_library(const struct module_plan *library)
{
	const char *name = module_library_name(library), *path = library->module.path;

	return library->role.is_in_system_program ? !is_runtime(name, path) :
						    !library_is_system(name, path);
}

void scope_count_module(struct module_plan *program, const struct module_plan *module)
{
	const char *name = module_library_name(module);

	if (!is_runtime(name, module->module.path) && !library_is_never_patched(name) &&
	    !library_is_never_hooked(name))
		program->own_code_size += module_code_size(module);
}

/* Whether patching would be refused. With no unwind tables, the symbols are quick to load. */
static bool is_fragile(const struct module_plan *plan)
{
	struct elf_symbols *symbols = elf_symbols_load(plan->file, NULL, NULL);
	bool is_refused =
		fragile_runtime(&(struct module_code){ .file = plan->file, .symbols = symbols });

	elf_symbols_free(symbols);
	return is_refused;
}

void scope_advise_on_library(const struct module_plan *library)
{
	const char *name = text_base_name(library->module.path);
	const char *suffix = strstr(name, ".so");
	AUTO_FREE char *module = copy_prefix(name, suffix ? (size_t)(suffix - name) : strlen(name));

	if (is_fragile(library))
		log_notice("%s is a system library and cannot be patched", name);
	else
		log_notice("%s is a system library and is not patched; -P . -P .@%s adds it", name,
			   module);
}

void scope_advise_on_programs(const struct planner *planner)
{
	const struct module_plan *launched = planner->patched_launched, *largest = launched;

	/* The user's own program starts the system's as tools. */
	if (!launched || !launched->role.is_in_system_program)
		return;
	VEC_FOR_EACH (item, &planner->plans) {
		const struct module_plan *plan = *item;

		/* A launcher whose own program was patched needs no advice on the shell between. */
		if (plan->role.is_executable && plan->role.is_in_patched_program &&
		    plan != launched)
			return;
		if (plan->role.is_executable && plan->own_code_size > largest->own_code_size)
			largest = plan;
	}
	const char *name = text_base_name(largest->module.path);

	if (!largest->role.is_in_patched_program && !module_has_hooks(largest) &&
	    !is_fragile(largest))
		log_notice(
			"%s ran too, and as a system program was not patched; --exe %s traces it",
			name, name);
}
