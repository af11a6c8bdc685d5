#include "utils/elf/comment.h"

#include "utils/elf/table.h"

#define CLANG_VERSION "clang version "

unsigned elf_llvm_major(const struct elf_file *file)
{
	const struct elf_section *section = elf_file_section(file, ".comment");
	unsigned lowest = 0;

	for (size_t offset = 0; section && section->bytes && offset < section->size;) {
		const char *start = (const char *)section->bytes + offset;
		size_t length = strnlen(start, section->size - offset);
		AUTO_FREE char *entry = copy_prefix(start, length);
		const char *version = strstr(entry, CLANG_VERSION);
		unsigned major = version ? strtoul(version + strlen(CLANG_VERSION), NULL, 10) : 0;

		if (major && (!lowest || major < lowest))
			lowest = major;
		offset += length + 1;
	}
	return lowest;
}

bool elf_comment_mentions(const struct elf_file *file, const char *text)
{
	const struct elf_section *comment = elf_file_section(file, ".comment");

	return comment && comment->bytes &&
	       memmem(comment->bytes, comment->size, text, strlen(text));
}

bool elf_is_bolted(const struct elf_file *file)
{
	return elf_file_section(file, ".note.bolt_info");
}

/* GNU ld blanks that source's name. Its one other blank file, for symbols made local, is the last.
 */
bool elf_has_gcc_lto(const struct elf_file *file)
{
	struct symbol_table symbols = symbol_table_of_type(file, SHT_SYMTAB);
	bool follows_blank = false;
	GElf_Sym symbol;

	if (!elf_comment_mentions(file, "GCC: ") || elf_comment_mentions(file, "Linker: LLD") ||
	    elf_comment_mentions(file, " LLD "))
		return false;
	for (size_t i = 1; symbol_at(&symbols, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FILE)
			continue;
		const char *name = string_at(&symbols.names, symbol.st_name);

		if (follows_blank || !strcmp(name, GCC_LTO_SOURCE))
			return true;
		follows_blank = !*name;
	}
	return false;
}
