/* Tries the places where gdb looks for a debug file, after the user's own directory. */
#include "utils/elf/debug/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "utils/base/bytes.h"
#include "utils/base/path.h"
#include "utils/base/text.h"
#include "utils/elf/debug/debuginfod.h"
#include "utils/elf/debug/mini_debug.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

struct search {
	const struct elf_file *file;
	char *build_id;
	const char *link; /* the name in .gnu_debuglink, or NULL */
	GElf_Word link_checksum;
	bool is_for_supplement;
	struct elf_file *found;
};

/* The id, in hex, of the supplement that a file refers to; or NULL. */
static char *read_supplement_link(const struct elf_file *file, const char **name)
{
	const struct elf_section *section = elf_file_section(file, ".gnu_debugaltlink");

	if (!section || !section->bytes)
		return NULL;
	struct cursor cursor = cursor_of(section->bytes, section->size);

	*name = cursor_string(&cursor);
	return elf_id_in_hex(cursor.at, cursor_left(&cursor));
}

static bool is_same_supplement(const struct search *search, const struct elf_file *candidate)
{
	AUTO_FREE char *id = elf_file_build_id(candidate);

	return id && strcmp(id, search->build_id) == 0;
}

static bool is_same_build(const struct search *search, const struct elf_file *candidate)
{
	AUTO_FREE char *build_id = elf_file_build_id(candidate);

	if (!elf_file_section_of_type(candidate, SHT_SYMTAB))
		return false;
	if (build_id && search->build_id)
		return strcmp(build_id, search->build_id) == 0;
	if (search->link && crc32_z(0, candidate->bytes, candidate->size) == search->link_checksum)
		return true;

	AUTO_FREE char *wanted = elf_file_code_hash(search->file);
	AUTO_FREE char *actual = elf_file_code_hash(candidate);

	return strcmp(wanted, actual) == 0;
}

PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
	if (search->found)
		return;

	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *path = format_string_v(format, arguments);

	va_end(arguments);
	AUTO(elf_file_close) struct elf_file *candidate = NULL;
	AUTO(error_free) struct error *error = elf_file_open(path, &candidate);

	if (error || !(search->is_for_supplement ? is_same_supplement(search, candidate) :
						   is_same_build(search, candidate)))
		return;
	candidate->module_path = copy_string(search->file->module_path ?: search->file->path);
	search->found = TAKE(candidate);
}

static void try_build_id(struct search *search, const char *directory)
{
	if (search->build_id && *search->build_id)
		try_path(search, "%s/.build-id/%.2s/%s.debug", directory, search->build_id,
			 search->build_id + 2);
}

static void try_link(struct search *search)
{
	AUTO_FREE char *directory = search->link ? realpath(search->file->path, NULL) : NULL;

	if (!directory)
		return;
	*strrchr(directory, '/') = '\0';
	try_path(search, "%s/%s", directory, search->link);
	try_path(search, "%s/.debug/%s", directory, search->link);
	try_path(search, SYSTEM_DEBUG_DIRECTORY "%s/%s", directory, search->link);
}

static void try_server(struct search *search)
{
	const char *subject = search->file->module_path ?: search->file->path;
	AUTO_FREE char *path = !search->found && search->build_id && *search->build_id ?
				       debuginfod_fetch(search->build_id, text_base_name(subject)) :
				       NULL;

	if (path)
		try_path(search, "%s", path);
}

struct elf_file *elf_debug_file_open(const struct elf_file *file, const char *directory)
{
	struct search search = { .file = file, .build_id = elf_file_build_id(file) };

	search.link = dwelf_elf_gnu_debuglink(file->elf, &search.link_checksum);
	if (directory) {
		try_path(&search, "%s/%s", directory, basename(file->path));
		try_path(&search, "%s/%s.debug", directory, basename(file->path));
		if (search.link)
			try_path(&search, "%s/%s", directory, search.link);
		try_build_id(&search, directory);
	}
	try_link(&search);
	try_build_id(&search, SYSTEM_DEBUG_DIRECTORY);
	if (!elf_file_section_of_type(file, SHT_SYMTAB)) {
		try_server(&search);
		search.found = search.found ?: elf_mini_debug_open(file);
	}
	free(search.build_id);
	return search.found;
}

struct elf_file *elf_debug_file_fetch(const struct elf_file *file)
{
	AUTO_FREE char *build_id = elf_file_build_id(file);
	struct search search = { .file = file, .build_id = build_id };

	try_server(&search);
	return search.found;
}

struct error *elf_supplement_open(const struct elf_file *file, const char *directory,
				  struct elf_file **out)
{
	const char *name;
	AUTO_FREE char *id = read_supplement_link(file, &name);
	struct search search = { .file = file, .build_id = id, .is_for_supplement = true };

	*out = NULL;
	if (!id)
		return NULL;
	AUTO_FREE char *own_directory = path_real_directory(file->path);

	try_path(&search, "%s/%s", *name == '/' ? "" : own_directory, name);
	try_path(&search, "%s/%s", own_directory, text_base_name(name));
	/* Unless told otherwise, dwz writes the name as it was typed. */
	try_path(&search, "%s", name);
	if (directory) {
		try_path(&search, "%s/%s", directory, text_base_name(name));
		try_build_id(&search, directory);
	}
	try_build_id(&search, SYSTEM_DEBUG_DIRECTORY);
	try_server(&search);
	*out = search.found;
	if (search.found)
		return NULL;
	return error_new("%s, which dwz made, is missing or of another build; put it beside %s, or "
			 "in the directory of --with-syms",
			 name, text_base_name(file->path));
}
