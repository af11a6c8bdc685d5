#include "utils/profile/build.h"

#include "utils/elf/debug/debug_file.h"

struct error *build_open(const char *path, struct build **out)
{
	AUTO(build_close) struct build *build = NEW(struct build);

	TRY(elf_file_open(path, &build->file));
	if (build->file->type != ET_EXEC && build->file->type != ET_DYN)
		return error_new("%s is not linked; name an executable or a shared library", path);
	if (!elf_file_section_of_type(build->file, SHT_SYMTAB))
		build->debug = elf_debug_file_open(build->file, NULL);
	build->symbols = elf_symbols_load(build->file, build->debug, NULL);
	build->names = elf_name_index_new(build->symbols);
	build->identity = elf_file_identity(build->file, &build->has_build_id);
	*out = TAKE(build);
	return NULL;
}

struct build *build_open_traced(const struct module *module)
{
	AUTO(build_close) struct build *build = NULL;
	AUTO(error_free) struct error *error = build_open(module->path, &build);

	return !error && strcmp(build->identity, module->identity) == 0 ? TAKE(build) : NULL;
}

void build_close(struct build *build)
{
	if (build->names)
		elf_name_index_free(build->names);
	if (build->symbols)
		elf_symbols_free(build->symbols);
	if (build->debug)
		elf_file_close(build->debug);
	if (build->file)
		elf_file_close(build->file);
	free(build->identity);
	free(build);
}

struct error *build_require_symbols(const struct build *build)
{
	if (build->symbols->has_symtab)
		return NULL;
	return error_new(
		"%s has no symbol table; give --binary the file as it was before it was stripped",
		build->file->path);
}

bool build_name_is_shared(const struct build *build, const struct elf_symbol *symbol)
{
	for (const struct elf_symbol *other = NULL;
	     (other = elf_name_index_find(build->names, symbol->name, other));)
		if (other->address != symbol->address)
			return true;
	return false;
}

char *build_bolt_name(const struct build *build, const struct elf_symbol *symbol)
{
	unsigned number = 1;

	if (symbol->binding != STB_LOCAL)
		return copy_string(symbol->name);
	for (const struct elf_symbol *other = NULL;
	     (other = elf_name_index_find(build->names, symbol->name, other)) &&
	     other->address < symbol->address;)
		number += other->binding == STB_LOCAL &&
			  (!*symbol->file || strcmp(other->file, symbol->file) == 0);
	return format_string("%s/%s%s%u", symbol->name, symbol->file, *symbol->file ? "/" : "",
			     number);
}
