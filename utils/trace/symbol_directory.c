#include "utils/trace/symbol_directory.h"

#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/symbol_list.h"
#include "utils/elf/symbols.h"
#include "utils/trace/format/directory.h"
#include "utils/trace/source.h"

struct naming {
	struct catalog *catalog;
	const struct module *module;
	u32_vec functions; /* of that module, with no name */
};

static void name_function(struct naming *naming, struct function *function, const char *name,
			  uint64_t size)
{
	function->name = catalog_keep_string(naming->catalog, name);
	function->size = function->size ?: size;
}

static bool is_same_build(const struct naming *naming, const char *path, const char *build_id)
{
	if (!naming->module->has_build_id || !strcmp(naming->module->identity, build_id ?: ""))
		return true;
	log_warning("%s is not of the build that was traced; its symbols are not used", path);
	return false;
}

static bool name_from_elf(struct naming *naming, const char *path)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	if (access(path, F_OK))
		return false;
	log_and_free(elf_file_open(path, &file));
	AUTO_FREE char *build_id = file ? elf_file_build_id(file) : NULL;
	if (!file || !is_same_build(naming, path, build_id))
		return false;
	AUTO(elf_symbols_free) struct elf_symbols *symbols = elf_symbols_load(file, NULL, NULL);
	VEC_FOR_EACH (index, &naming->functions) {
		struct function *function = &naming->catalog->functions.items[*index];
		const struct elf_function *symbol = elf_symbols_at(symbols, function->address);
		if (symbol)
			name_function(naming, function, symbol->name, symbol->size);
	}
	return symbols->has_symtab;
}

/* A .sym file counts from the module's first byte, which only the module itself can place. */
static uint64_t first_address(const struct module *module)
{
	AUTO(elf_file_close) struct elf_file *file = NULL;
	error_free(elf_file_open(module->path, &file));
	return file ? ALIGN_DOWN(file->start, 4 * KIB) : 0;
}

static bool name_from_sym_file(struct naming *naming, const char *path)
{
	AUTO_SYMBOL_LIST struct symbol_list list;
	AUTO(error_free) struct error *error = symbol_list_read(path, &list);
	if (error || (list.build_id && !is_same_build(naming, path, list.build_id)))
		return false;
	symbol_list_settle(&list, naming->module->machine);
	uint64_t start = first_address(naming->module);
	VEC_FOR_EACH (index, &naming->functions) {
		struct function *function = &naming->catalog->functions.items[*index];
		const struct listed_symbol *symbol =
			symbol_list_at(&list, function->address - start);
		if (symbol)
			name_function(naming, function, symbol->name, symbol->size);
	}
	return true;
}

struct error *symbol_trace_open(const char *directory, struct trace **out)
{
	/* What its calls lack does not matter here. */
	return directory_kind_at(directory) == DIRECTORY_TRACE ?
		       trace_open(directory, TRACE_QUIET, out) :
		       NULL;
}

uint32_t symbol_trace_module(const struct trace *earlier, const struct module *module)
{
	const struct catalog *catalog = trace_catalog(earlier);
	bool has_namesake = false;
	for (uint32_t i = 0; i < catalog->modules.count; i++) {
		const struct module *other = &catalog->modules.items[i];
		if (*module->identity && !strcmp(other->identity, module->identity))
			return i;
		has_namesake |= !strcmp(text_base_name(other->path), text_base_name(module->path));
	}
	if (has_namesake)
		log_warning("%s holds another build of %s; its symbols are not used",
			    trace_directory(earlier), text_base_name(module->path));
	return NO_INDEX;
}

static bool name_from_trace(struct naming *naming, const struct trace *earlier)
{
	const struct catalog *named = trace_catalog(earlier);
	uint32_t module = symbol_trace_module(earlier, naming->module);
	AUTO_MAP struct map by_address = { 0 };
	VEC_FOR_EACH (function, &named->functions)
		if (function->module == module && !function->library && *function->name)
			*map_at(&by_address, function->address) = function - named->functions.items;
	VEC_FOR_EACH (index, &naming->functions) {
		struct function *function = &naming->catalog->functions.items[*index];
		const uint64_t *found = map_find(&by_address, function->address);
		if (!found)
			continue;
		const struct function *known = &named->functions.items[*found];
		name_function(naming, function, known->name, known->size);
		function->file = catalog_keep_string(naming->catalog, known->file);
		if (known->source_file)
			catalog_set_source(naming->catalog, *index, known);
	}
	return by_address.count;
}

struct error *catalog_take_symbols_from(struct catalog *catalog, const char *directory)
{
	if (access(directory, X_OK))
		return error_as(ERROR_NO_SYMBOL_DIRECTORY,
				error_errno("cannot look for symbols in %s", directory));
	AUTO(trace_close) struct trace *earlier = NULL;
	TRY(symbol_trace_open(directory, &earlier));
	for (uint32_t module = 0; module < catalog->modules.count; module++) {
		struct naming naming = { catalog, &catalog->modules.items[module], { 0 } };
		for (uint32_t i = 0; i < catalog->functions.count; i++)
			if (catalog->functions.items[i].module == module &&
			    !*catalog->functions.items[i].name)
				VEC_PUSH(&naming.functions, i);
		const char *name = text_base_name(naming.module->path);
		AUTO_FREE char *copy = format_string("%s/%s", directory, name);
		AUTO_FREE char *debug = format_string("%s.debug", copy);
		AUTO_FREE char *table = format_string("%s.sym", copy);
		if (naming.functions.count && !(earlier && name_from_trace(&naming, earlier)) &&
		    !name_from_elf(&naming, copy) && !name_from_elf(&naming, debug) &&
		    !name_from_sym_file(&naming, table))
			log_warning("%s has no symbols for %s; put an unstripped copy there",
				    directory, name);
		VEC_FREE(&naming.functions);
	}
	return NULL;
}

struct error *trace_take_symbols_from(struct trace *trace, const char *directory)
{
	return catalog_take_symbols_from(trace->catalog, directory);
}
