/*
 * Finds the imports that read their return address, as a logging library may. A hooked library
 * would see to that itself, but one with no hooks is reached only through its caller's PLT. The
 * caller is planned first, so its own libraries are looked up here as the loader does. The system's
 * are not: special.c knows their functions by name.
 */
#include "utils/plan/module.h"

#include "utils/base/text.h"
#include "utils/plan/special.h"

/* The library `name` in one directory of a search path, or NULL. */
static struct module_plan *open_in(const struct module_plan *plan, const char *directory,
				   const char *name)
{
	const char *path = plan->module.path;
	size_t origin_size = text_starts_with(directory, "$ORIGIN")   ? strlen("$ORIGIN") :
			     text_starts_with(directory, "${ORIGIN}") ? strlen("${ORIGIN}") :
									0;
	AUTO_FREE char *candidate =
		format_string("%.*s%s%s%s", origin_size ? (int)(text_base_name(path) - path) : 0,
			      path, directory + origin_size, directory[0] ? "/" : "", name);
	AUTO_FREE char *real_path = realpath(candidate, NULL);
	AUTO(module_plan_free) struct module_plan *library = NULL;

	if (!real_path || library_is_system(text_base_name(name), real_path))
		return NULL;
	error_free(module_plan_open(plan->planner, real_path, (struct module_role){ 0 }, &library));
	return library && library->arch == plan->arch ? TAKE(library) : NULL;
}

static struct module_plan *open_own_library(const struct module_plan *plan, const char *name)
{
	const char *search_paths[] = { plan->dynamic->rpath, getenv("LD_LIBRARY_PATH"),
				       plan->dynamic->runpath };
	struct module_plan *library = NULL;

	if (strchr(name, '/'))
		return open_in(plan, "", name);
	for (size_t i = 0; i < COUNT_OF(search_paths); i++) {
		AUTO_FREE char *copy = search_paths[i] ? copy_string(search_paths[i]) : NULL;

		for (char *rest = copy; rest && !library;)
			library = open_in(plan, strsep(&rest, ":"), name);
	}
	return library;
}

static void mark_readers_in(const struct module_plan *library, const struct string_map *imports,
			    byte_vec *choices)
{
	struct module_code code = module_code(library);

	VEC_FOR_EACH (symbol, &code.symbols->symbols) {
		const uint64_t *index = symbol->binding == STB_LOCAL ?
						NULL :
						string_map_find(imports, symbol->name);
		const struct elf_function *function =
			index ? elf_symbols_at(code.symbols, symbol->address) : NULL;

		if (function && library->arch->reads_return_address(&code, function))
			choices->items[*index] |= CHOICE_KEEP_RETURN;
	}
}

static void index_imports(const struct elf_dynamic *dynamic, struct string_map *imports)
{
	for (size_t i = 0; i < dynamic->imports.count; i++)
		string_map_at(imports, dynamic->imports.items[i].name)->value = i;
}

void module_mark_return_readers(const struct module_plan *plan, byte_vec *choices)
{
	const struct elf_dynamic *dynamic = plan->dynamic;
	AUTO_STRING_MAP struct string_map imports = { 0 };

	VEC_FOR_EACH (name, &dynamic->needed) {
		AUTO(module_plan_free) struct module_plan *library = open_own_library(plan, *name);

		if (!library || library->hooks.calls_profiler || library->hooks.calls_instrumenter)
			continue;
		if (imports.entries.count == 0)
			index_imports(dynamic, &imports);
		mark_readers_in(library, &imports, choices);
	}
	/* lld gives a function whose address is taken two slots. The map holds the last. */
	for (size_t i = 0; imports.entries.count && i < dynamic->imports.count; i++)
		choices->items[i] |=
			choices->items[*string_map_find(&imports, dynamic->imports.items[i].name)];
}
