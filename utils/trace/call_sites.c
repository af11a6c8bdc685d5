#include "utils/trace/call_sites.h"

#include <inttypes.h>

#include "utils/base/text.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/dwarf/sources.h"
#include "utils/elf/symbols.h"

struct module_code {
	bool is_loaded;
	struct elf_file *file, *debug;
	struct elf_symbols *symbols; /* NULL, like `sources`, if the file is gone or has changed */
	struct elf_sources *sources;
};

struct call_sites {
	const struct catalog *catalog;
	VEC(struct module_code) modules;
	text_vec descriptions; /* by arc */
};

struct call_sites *call_sites_new(const struct catalog *catalog)
{
	struct call_sites *sites = NEW(struct call_sites);
	sites->catalog = catalog;
	return sites;
}

void call_sites_free(struct call_sites *sites)
{
	VEC_FOR_EACH (code, &sites->modules) {
		elf_sources_free(code->sources);
		elf_symbols_free(code->symbols);
		if (code->debug)
			elf_file_close(code->debug);
		if (code->file)
			elf_file_close(code->file);
	}
	VEC_FREE(&sites->modules);
	text_vec_free(&sites->descriptions);
	free(sites);
}

static void load_code(struct module_code *code, const struct module *module)
{
	code->is_loaded = true;
	error_free(elf_file_open(module->path, &code->file));
	AUTO_FREE char *identity = code->file ? elf_file_identity(code->file, &(bool){ 0 }) : NULL;
	if (!identity || strcmp(identity, module->identity) != 0)
		return;
	code->debug = elf_debug_file_open(code->file, NULL);
	code->symbols = elf_symbols_load(code->file, code->debug, NULL);
	code->sources = elf_sources_load(code->debug ?: code->file, NULL);
}

static char *describe(struct call_sites *sites, const struct arc *arc)
{
	if (arc->caller_module == NO_INDEX)
		return copy_string(arc->is_tail_call ? "a tail call" : "an unknown place");
	const struct module *module = &sites->catalog->modules.items[arc->caller_module];
	VEC_RESIZE(&sites->modules, sites->catalog->modules.count);
	struct module_code *code = &sites->modules.items[arc->caller_module];
	if (!code->is_loaded)
		load_code(code, module);
	uint64_t call = arc->return_address - 1;
	const struct elf_function *caller =
		code->symbols ? elf_symbols_at(code->symbols, call) : NULL;
	if (!caller)
		return format_string("%s+%#" PRIx64, text_base_name(module->path),
				     arc->return_address);
	struct source_place place = elf_sources_code_place(code->sources, caller->address, call);
	if (place.file)
		return format_string("%s:%" PRIu32, text_base_name(place.file), place.line);
	return format_string("%s+%#" PRIx64, caller->name, arc->return_address - caller->address);
}

const char *call_sites_describe(struct call_sites *sites, uint32_t arc)
{
	VEC_RESIZE(&sites->descriptions, sites->catalog->arcs.count);
	if (!sites->descriptions.items[arc])
		sites->descriptions.items[arc] = describe(sites, &sites->catalog->arcs.items[arc]);
	return sites->descriptions.items[arc];
}
