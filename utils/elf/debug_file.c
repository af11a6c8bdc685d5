/* Tries the places where gdb looks for a debug file, after the user's own directory. */
#include "utils/elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

struct search {
	const struct elf_file *file;
	char *build_id;
	const char *link; /* the name in .gnu_debuglink, or NULL */
	GElf_Word link_checksum;
	struct elf_file *found;
};

static bool is_same_build(const struct search *search, const struct elf_file *candidate)
{
	AUTO_FREE char *build_id = elf_file_build_id(candidate);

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

	if (!error && elf_file_section_of_type(candidate, SHT_SYMTAB) &&
	    is_same_build(search, candidate))
		search->found = TAKE(candidate);
}

static void try_build_id(struct search *search, const char *directory)
{
	if (search->build_id)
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
	free(search.build_id);
	return search.found;
}
