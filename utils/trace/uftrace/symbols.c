/* The .sym and .dbg files, and the way from an address to a function of the catalog. */
#include "utils/base/by_address.h"
#include "utils/base/text.h"
#include "utils/elf/file.h"
#include "utils/trace/uftrace/data.h"

#define ADDRESS_BITS 48

struct uf_module *uf_module_named(struct uf_data *data, const char *path, const char *build_id)
{
	VEC_FOR_EACH (module, &data->modules) {
		if (!strcmp((*module)->path, path) &&
		    (!*build_id || !strcmp((*module)->build_id, build_id)))
			return *module;
	}
	struct uf_module *module = NEW(struct uf_module);

	module->path = catalog_keep_string(data->trace->catalog, path);
	module->build_id = catalog_keep_string(data->trace->catalog, build_id);
	module->index = NO_INDEX;
	return VEC_PUSH(&data->modules, module);
}

/* The directory does not name its machine, and under an emulator describes the host's. */
uint16_t uf_machine(const struct uf_data *data)
{
	VEC_FOR_EACH (module, &data->modules) {
		const char *name = text_base_name((*module)->path);

		if (text_starts_with(name, "ld-linux-aarch64"))
			return EM_AARCH64;
		if (text_starts_with(name, "ld-linux-armhf") || !strcmp(name, "ld-linux.so.3"))
			return EM_ARM;
	}
	return EM_NONE;
}

void uf_module_free(struct uf_module *module)
{
	symbol_list_free(&module->list);
	text_file_close(&module->debug_file);
	string_map_free(&module->exported);
	VEC_FREE(&module->debug);
	free(module);
}

/* False if there is no such file, or it describes another module of the same name. */
static bool read_symbol_file(struct uf_data *data, struct uf_module *module, const char *stem)
{
	AUTO_FREE char *name = format_string("%s.sym", stem);
	AUTO_FREE char *path = format_string("%s/%s", data->trace->path, name);
	struct symbol_list *list = &module->list;
	AUTO(error_free) struct error *error = symbol_list_read(path, list);

	if (error || (list->build_id && *module->build_id &&
		      strcmp(list->build_id, module->build_id) != 0)) {
		symbol_list_free(list);
		return false;
	}
	module->build_id =
		catalog_keep_string(data->trace->catalog, list->build_id) ?: module->build_id;
	if (list->damage)
		trace_note_damage(data->trace, name,
				  (uint64_t)(list->damage - (char *)list->file.bytes.items));
	return true;
}

static void read_debug_file(struct uf_data *data, struct uf_module *module, const char *stem)
{
	AUTO_FREE char *name = format_string("%s.dbg", stem);
	AUTO(error_free) struct error *error = uf_open_text(data, name, &module->debug_file);
	uint16_t machine = uf_machine(data);

	for (char *line; !error && (line = text_file_line(&module->debug_file));) {
		if (strlen(line) < strlen("F: ") || line[1] != ':')
			continue;
		char *value = line + strlen("F: ");

		if (*line == 'E')
			uf_define_enum(data->arguments, value);
		if (*line == 'F')
			VEC_PUSH(&module->debug, { .address = symbol_list_code_address(
							   strtoull(value, NULL, 16), machine) });
		if (!module->debug.count)
			continue;
		struct uf_debug *function = &VEC_LAST(&module->debug);

		if (*line == 'L') {
			function->source_line = (uint32_t)strtoul(value, &value, 10);
			function->source_file = text_trim(value);
		} else if (*line == 'A' || *line == 'R') {
			function->specs[*line == 'R'] = value + (*value == '@');
		}
	}
	SORT_BY_ADDRESS(&module->debug);
}

static void load_module(struct uf_data *data, struct uf_module *module)
{
	if (module->is_loaded)
		return;
	const char *stem = text_base_name(module->path);
	AUTO_FREE char *other_stem = format_string("%s-%.4s", stem, module->build_id);

	module->is_loaded = true;
	if (!read_symbol_file(data, module, stem)) {
		stem = other_stem;
		module->lacks_symbols = !read_symbol_file(data, module, stem);
	}
	symbol_list_settle(&module->list, uf_machine(data));
	read_debug_file(data, module, stem);
}

uint32_t uf_module_index(struct uf_data *data, const struct uf_mapping *mapping)
{
	struct uf_module *module = mapping->module;
	AUTO(elf_file_close) struct elf_file *file = NULL;

	if (module->index != NO_INDEX)
		return module->index;
	load_module(data, module);
	if (module->lacks_symbols)
		trace_warn(data->trace, "%s has no %s.sym; those functions are shown by address",
			   data->trace->path, text_base_name(module->path));
	/*
	 * uftrace does not keep the machine or the ELF addresses; the file does, if it is still
	 * here.
	 */
	error_free(elf_file_open(module->path, &file));
	AUTO_FREE char *build_id = file ? elf_file_build_id(file) : NULL;
	bool is_same = build_id && !strcmp(build_id, module->build_id);

	module->elf_start = is_same ? ALIGN_DOWN(file->start, 4 * KIB) : 0;
	module->index = catalog_add_module(data->trace->catalog,
					   &(struct module){
						   .path = module->path,
						   .identity = module->build_id,
						   .machine = is_same ? file->machine : EM_NONE,
						   .has_build_id = *module->build_id,
						   .is_executable = module->is_executable,
						   .load_bias = mapping->start - module->elf_start,
					   });
	return module->index;
}

static uint64_t symbol_base(const struct uf_data *data, const struct uf_mapping *mapping)
{
	return data->has_relative_symbols || !mapping->module->is_executable ? mapping->start : 0;
}

static const struct listed_symbol *symbol_in(struct uf_data *data, const struct uf_mapping *mapping,
					     uint64_t address)
{
	load_module(data, mapping->module);
	return symbol_list_at(&mapping->module->list, address - symbol_base(data, mapping));
}

/* The newest wins, since a library may take the place of one that was closed. */
static const struct uf_mapping *mapping_at(struct uf_data *data, const struct uf_session *session,
					   uint64_t address, uint64_t time)
{
	for (size_t i = session->mappings.count; i--;) {
		const struct uf_mapping *mapping = &session->mappings.items[i];

		if (mapping->since_ns <= time && mapping->start <= address &&
		    (mapping->end ? address < mapping->end : !!symbol_in(data, mapping, address)))
			return mapping;
	}
	return NULL;
}

const char *uf_symbol_name(struct uf_data *data, const struct uf_session *session, uint64_t address,
			   uint64_t time)
{
	const struct uf_mapping *mapping = mapping_at(data, session, address, time);
	const struct listed_symbol *symbol = mapping ? symbol_in(data, mapping, address) : NULL;

	return symbol ? symbol->name : NULL;
}

static bool exports(struct uf_data *data, struct uf_module *module, const char *name)
{
	load_module(data, module);
	if (!module->exported.entries.count) {
		VEC_FOR_EACH (symbol, &module->list.symbols) {
			if (strchr("TWw", symbol->type))
				string_map_at(&module->exported, symbol->name);
		}
	}
	return string_map_find(&module->exported, name);
}

/* A constructor or destructor often has two names for one address, and a .sym file lists one. */
static char *twin_of(const char *name)
{
	static const char *const marks[] = { "C1E", "C2E", "D1E", "D2E" };
	char *twin = copy_string(name);

	for (size_t i = 0; text_starts_with(name, "_ZN") && i < COUNT_OF(marks); i++) {
		const char *mark = strstr(name, marks[i]);

		if (mark)
			twin[mark - name + 1] = marks[i ^ 1][1];
	}
	return twin;
}

/* uftrace does not record where a library call led, so this is its guess too: the first match. */
static const char *library_defining(struct uf_data *data, const struct uf_session *session,
				    const char *name)
{
	AUTO_FREE char *twin = twin_of(name);

	VEC_FOR_EACH (mapping, &session->mappings) {
		if (!mapping->module->is_executable &&
		    (exports(data, mapping->module, name) || exports(data, mapping->module, twin)))
			return text_base_name(mapping->module->path);
	}
	return "";
}

static uint32_t function_at(struct uf_data *data, const struct uf_session *session,
			    uint64_t address, uint64_t time)
{
	const struct uf_mapping *mapping = mapping_at(data, session, address, time);
	const struct listed_symbol *symbol = mapping ? symbol_in(data, mapping, address) : NULL;
	struct function function = { .module = NO_INDEX, .address = address };
	struct uf_debug debug = { 0 };

	if (mapping) {
		function.module = uf_module_index(data, mapping);
		if (symbol)
			function.address = symbol_base(data, mapping) + symbol->address;
		function.address += mapping->module->elf_start - mapping->start;
	}
	if (symbol) {
		const struct uf_debug *found = LAST_UP_TO(&mapping->module->debug, symbol->address);

		if (found && found->address == symbol->address)
			debug = *found;
		function.hook_offset =
			(uint32_t)(address - symbol_base(data, mapping) - symbol->address);
		function.name = symbol->name;
		function.size = (uint32_t)symbol->size;
		function.library =
			symbol->type == 'P' ? library_defining(data, session, symbol->name) : NULL;
		function.source_file = debug.source_file;
		function.source_line = debug.source_line;
	}
	uint32_t index = catalog_add_function(data->trace->catalog, &function);

	VEC_RESIZE(&data->functions, data->trace->catalog->functions.count);
	data->functions.items[index] = debug;
	return index;
}

uint32_t uf_arc_at(struct uf_data *data, struct uf_session *session, uint64_t address,
		   uint64_t time)
{
	size_t mapped = session->first_opened;

	while (mapped < session->mappings.count && session->mappings.items[mapped].since_ns <= time)
		mapped++;
	uint64_t *arc = map_at(&session->arcs, address | (uint64_t)mapped << ADDRESS_BITS);

	if (!*arc)
		*arc = 1ULL + catalog_add_arc(
				      data->trace->catalog,
				      &(struct arc){
					      .function = function_at(data, session, address, time),
					      .caller_module = NO_INDEX,
				      });
	return (uint32_t)(*arc - 1);
}
