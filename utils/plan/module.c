/* A module's file, its lazily loaded tables, and the functions behind sites and addresses. */
#include "utils/plan/module.h"

#include <limits.h>
#include <unistd.h>

#include "utils/base/by_address.h"
#include "utils/base/text.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/runtime.h"
#include "utils/elf/static_program.h"
#include "utils/plan/sym_file.h"

/* What /proc calls an open file that has been removed, or is on another process's mounts. */
static char *name_behind_link(const char *path)
{
	char name[PATH_MAX] = "";

	if (readlink(path, name, sizeof(name) - 1) < 0)
		return NULL;
	return copy_prefix(name,
			   strlen(name) -
				   (text_ends_with(name, " (deleted)") ? strlen(" (deleted)") : 0));
}

struct error *module_plan_open(struct planner *planner, const char *path, struct module_role role,
			       struct module_plan **out)
{
	struct elf_file *file;

	TRY(elf_file_open(path, &file));

	struct module_plan *plan = NEW(struct module_plan);
	char *real_path = realpath(path, NULL) ?: name_behind_link(path);

	plan->planner = planner;
	plan->role = role;
	plan->file = file;
	plan->arch = arch_for_machine(file->machine);
	plan->dynamic = elf_dynamic_load(file);
	plan->lazy = NEW(struct lazy_tables);
	pthread_mutex_init(&plan->lazy->lock, NULL);
	plan->module.path = real_path ? real_path : copy_string(path);
	plan->module.identity = elf_file_identity(file, &plan->module.has_build_id);
	plan->module.machine = file->machine;
	plan->module.is_executable = role.is_executable;
	plan->layout.start = file->start;
	plan->layout.end = file->end;
	if (plan->arch && !role.is_ignored && planner->options.instrumentation != INSTRUMENT_BLOCKS)
		plan->hooks = module_find_hooks(plan);
	*out = plan;
	return NULL;
}

void module_plan_free(struct module_plan *plan)
{
	VEC_FOR_EACH (link, &plan->links) {
		close(link->descriptor);
		free(link->path);
	}
	VEC_FREE(&plan->links);
	analysis_free(&plan->analysis);
	module_drop_measured_code(plan);
	VEC_FREE(&plan->exports);
	VEC_FREE(&plan->probes);
	string_map_free(&plan->awaited_names);
	block_plan_free(plan->blocks);
	string_map_free(&plan->lazy->exports);
	elf_sources_free(plan->lazy->sources);
	elf_symbols_free(plan->lazy->symbols);
	free(plan->lazy->is_runtime);
	elf_frames_free(plan->lazy->frames);
	elf_file_close(plan->lazy->debug);
	pthread_mutex_destroy(&plan->lazy->lock);
	free(plan->lazy);
	elf_dynamic_free(plan->dynamic);
	elf_file_close(plan->file);
	free((char *)plan->module.path);
	free((char *)plan->module.identity);
	free(plan->file_stamp);
	free(plan->cache_key);
	free(plan);
}

static struct elf_file *open_debug_file(const struct module_plan *plan)
{
	const char *directory = plan->planner->options.patching.symbol_directory;
	const struct elf_file *file = plan->file;
	/* Even a file with a symbol table may have lost its local symbols. */
	struct elf_file *debug = elf_debug_file_open(file, directory);

	if (debug || !directory || elf_file_section_of_type(file, SHT_SYMTAB))
		return debug;
	if (plan->planner->earlier_trace)
		return traced_symbols_open(file, &plan->module, plan->planner->earlier_trace);
	return sym_file_open(file, directory);
}

const struct elf_file *module_debug_file(const struct module_plan *plan)
{
	struct lazy_tables *lazy = plan->lazy;

	pthread_mutex_lock(&lazy->lock);
	if (!lazy->has_sought_debug)
		lazy->debug = open_debug_file(plan);
	lazy->has_sought_debug = true;
	pthread_mutex_unlock(&lazy->lock);
	return lazy->debug;
}

struct module_code module_code(const struct module_plan *plan)
{
	const struct elf_file *debug = module_debug_file(plan);
	struct lazy_tables *lazy = plan->lazy;

	pthread_mutex_lock(&lazy->lock);
	if (!lazy->symbols) {
		lazy->frames = elf_frames_load(plan->file);
		lazy->symbols = elf_symbols_load(plan->file, debug, lazy->frames);
		if (module_is_static(plan))
			lazy->is_runtime = elf_runtime_mark(plan->file, lazy->symbols);
	}
	pthread_mutex_unlock(&lazy->lock);
	return (struct module_code){ plan->file, plan->dynamic, lazy->frames, lazy->symbols };
}

bool module_is_static(const struct module_plan *plan)
{
	return plan->role.is_executable && plan->arch && plan->arch->static_loading &&
	       elf_file_is_static(plan->file);
}

bool module_is_runtime(const struct module_plan *plan, const struct elf_function *function)
{
	const struct lazy_tables *lazy = plan->lazy;

	return lazy->is_runtime && lazy->is_runtime[function - lazy->symbols->functions.items];
}

/* Takes the lock of the lazy tables, for the caller to release. */
static struct elf_sources *lock_sources(const struct module_plan *plan)
{
	const struct elf_file *debug = module_debug_file(plan);
	struct lazy_tables *lazy = plan->lazy;

	pthread_mutex_lock(&lazy->lock);
	if (!lazy->sources)
		lazy->sources = elf_sources_load(debug ? debug : plan->file,
						 plan->planner->options.patching.symbol_directory);
	return lazy->sources;
}

uint64_t module_types_stamp(const struct module_plan *plan)
{
	uint64_t stamp = elf_sources_info(lock_sources(plan))->stamp;

	pthread_mutex_unlock(&plan->lazy->lock);
	return stamp;
}

bool module_signature(const struct module_plan *plan, uint64_t function, struct signature *out)
{
	struct elf_sources *sources = lock_sources(plan);
	Dwarf_Die *entry = elf_sources_entry(sources, function);
	bool is_known = entry && signature_read(elf_sources_classes(sources), entry,
						plan->file->word_size, out);

	pthread_mutex_unlock(&plan->lazy->lock);
	return is_known;
}

void module_lock_types(const struct module_plan *plan)
{
	pthread_mutex_lock(&plan->lazy->lock);
}

void module_unlock_types(const struct module_plan *plan)
{
	pthread_mutex_unlock(&plan->lazy->lock);
}

void module_enumerators(const struct module_plan *plan, uint64_t function, const char *name,
			enumerator_vec *out)
{
	struct elf_sources *sources = lock_sources(plan);
	Dwarf_Die *entry = elf_sources_entry(sources, function);

	if (entry)
		enumeration_read(elf_sources_info(sources), entry, name, out);
	pthread_mutex_unlock(&plan->lazy->lock);
}

struct source_place module_source(const struct module_plan *plan, uint64_t function)
{
	const struct plan_options *options = &plan->planner->options;
	struct lazy_tables *lazy = plan->lazy;

	if (!options->wants_sources && !(options->rules && options->rules->locations.count))
		return (struct source_place){ 0 };

	struct source_place place = elf_sources_place(lock_sources(plan), function);

	pthread_mutex_unlock(&lazy->lock);
	return place;
}

const struct module_layout *module_plan_layout(const struct module_plan *plan)
{
	return &plan->layout;
}

const struct module *module_plan_module(const struct module_plan *plan)
{
	return &plan->module;
}

struct elf_file *module_plan_reopen(const struct module_plan *plan)
{
	struct elf_file *file = NULL;

	error_free(elf_file_reopen(plan->file, plan->module.path, &file));
	return file;
}

bool module_plan_is_ignored(const struct module_plan *plan)
{
	return plan->role.is_ignored;
}

static bool exports(const struct module_plan *plan, const char *name)
{
	struct lazy_tables *lazy = plan->lazy;

	pthread_mutex_lock(&lazy->lock);
	if (!lazy->has_exports) {
		AUTO_VEC string_vec names = { 0 };

		elf_dynamic_names(plan->file, true, &names);
		VEC_FOR_EACH (export, &names)
			string_map_at(&lazy->exports, *export);
		lazy->has_exports = true;
	}
	pthread_mutex_unlock(&lazy->lock);
	return string_map_find(&lazy->exports, name) != NULL;
}

const char *module_library_name(const struct module_plan *plan)
{
	return plan->dynamic->soname ? plan->dynamic->soname : text_base_name(plan->module.path);
}

uint64_t module_code_size(const struct module_plan *plan)
{
	uint64_t size = 0;

	VEC_FOR_EACH (section, &plan->file->sections)
		size += elf_section_is_code(section) ? section->size : 0;
	return size;
}

/* The name of its file. The loader has found the needed libraries already, and each has been
 * planned. */
static const char *library_of(const struct module_plan *plan, const struct elf_import *import)
{
	struct planner *planner = plan->planner;
	const struct module_plan *found = import->is_defined ? plan : NULL;

	pthread_mutex_lock(&planner->lock);
	VEC_FOR_EACH (needed, &plan->dynamic->needed) {
		for (size_t i = 0; i < planner->plans.count && !found; i++) {
			const struct module_plan *other = planner->plans.items[i];
			const char *name = module_library_name(other);

			if (strcmp(name, text_base_name(*needed)) == 0 &&
			    (import->library ? !strcmp(name, import->library) :
					       exports(other, import->name)))
				found = other;
		}
	}
	pthread_mutex_unlock(&planner->lock);
	return found ? text_base_name(found->module.path) : import->library ?: "";
}

static const char *stored_name(const struct elf_file *file, uint64_t offset)
{
	bool is_string = file && offset && offset < file->size &&
			 memchr(file->bytes + offset, 0, file->size - offset);

	return is_string ? (const char *)file->bytes + offset : "";
}

static struct elf_function function_by_index(const struct module_plan *plan, size_t index)
{
	const struct analysis *analysis = &plan->analysis;

	if (analysis->functions.count == 0)
		return module_code(plan).symbols->functions.items[index];

	const struct stored_function *stored = &analysis->functions.items[index];
	const struct elf_file *names =
		analysis->totals.names_are_in_debug_file ? module_debug_file(plan) : plan->file;

	return (struct elf_function){ .address = stored->address,
				      .size = (uint32_t)stored->size,
				      .name = stored_name(names, stored->name),
				      .file = stored_name(names, stored->file) };
}

static void describe_symbol(const struct elf_function *function, struct function *out)
{
	*out = (struct function){ .module = out->module,
				  .address = function->address,
				  .size = function->size,
				  .name = function->name,
				  .file = function->file };
}

static void add_source(const struct module_plan *plan, struct function *function)
{
	struct source_place source = module_source(plan, function->address);

	function->source_file = source.file;
	function->source_line = source.line;
	function->source_base_length = source.base_length;
}

static int compare_continuation(const void *key, const void *item)
{
	return COMPARE(*(const uint64_t *)key, *(const uint32_t *)item);
}

const struct site *module_site_at(const struct module_plan *plan, uint64_t continuation)
{
	const u32_vec *continuations = &plan->analysis.continuations;
	uint64_t offset = continuation - module_data_size(plan);
	const uint32_t *found = continuations->count ?
					bsearch(&offset, continuations->items, continuations->count,
						sizeof(*found), compare_continuation) :
					NULL;

	return found ? &plan->analysis.list.sites.items[found - continuations->items] : NULL;
}

bool module_plan_find_original(const struct module_plan *plan, uint64_t *address)
{
	uint64_t offset = *address - module_data_size(plan);
	const struct own_code *run = LAST_UP_TO(&plan->analysis.own_code, offset);

	if (!run || offset - run->offset >= run->size)
		return false;
	/* A branch's copy may be longer, and so lead a few bytes too far. */
	*address = plan->layout.start +
		   (uint32_t)(run->original + offset - run->offset - plan->layout.start);
	return true;
}

/* uftrace knows a function by the return address of the call that is, or would be, its hook. */
static uint32_t hook_offset(const struct module_plan *plan, const struct site *site, bool is_named)
{
	if (site->kind == SITE_HOOK_CALL && plan->hooks.calls_profiler)
		return (uint32_t)(site->address + site->size - site->function);
	/* A patched function with no symbol keeps the name that -P and -U know it by. */
	return is_named ? (uint32_t)(site->address + plan->arch->call_size - site->function) : 0;
}

bool module_plan_site_function(const struct module_plan *plan, uint64_t continuation,
			       struct function *out)
{
	const struct site *site = module_site_at(plan, continuation);

	if (!site)
		return false;
	if (!site_is_library_call(site)) {
		struct elf_function function = function_by_index(plan, site->function_index);

		describe_symbol(&function, out);
		add_source(plan, out);
		out->hook_offset = hook_offset(plan, site, *function.name);
		return true;
	}

	const struct elf_import *import = &plan->dynamic->imports.items[site->import];

	*out = (struct function){ .module = out->module,
				  .address = site->function,
				  .size = site->function_size,
				  .name = import->name,
				  .file = "",
				  .library = library_of(plan, import) };
	return true;
}

static size_t count_functions_up_to(const struct module_plan *plan, uint64_t address)
{
	if (plan->analysis.functions.count)
		return COUNT_UP_TO(&plan->analysis.functions, address);

	const struct elf_symbols *symbols = module_code(plan).symbols;

	return COUNT_UP_TO(&symbols->functions, address);
}

bool module_plan_symbol_at(const struct module_plan *plan, uint64_t address, struct function *out)
{
	size_t count = count_functions_up_to(plan, address);

	if (count == 0)
		return false;

	struct elf_function function = function_by_index(plan, count - 1);

	if (address - function.address >= function.size)
		return false;
	describe_symbol(&function, out);
	return true;
}

bool module_plan_function_at(const struct module_plan *plan, uint64_t address, struct function *out)
{
	if (!module_plan_symbol_at(plan, address, out))
		return false;
	add_source(plan, out);
	return true;
}
