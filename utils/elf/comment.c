#include "utils/elf/comment.h"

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
