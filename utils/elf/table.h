/* For utils/elf only: checked access to symbol tables and to a section's strings. */
#pragma once

#include <gelf.h>

#include "utils/elf/file.h"

struct string_table {
	const char *text;
	size_t size; /* up to and including the last NUL */
};

struct symbol_table {
	Elf_Data *data;
	size_t count;
	struct string_table names;
};

/* Each gives an empty result for a section that is NULL or damaged. */
Elf_Data *section_data(const struct elf_file *file, const struct elf_section *section);
struct string_table linked_strings(const struct elf_file *file, const struct elf_section *section);
struct symbol_table symbol_table_of_type(const struct elf_file *file, uint32_t type);

static inline const char *string_at(const struct string_table *table, uint64_t offset)
{
	return offset < table->size ? table->text + offset : "";
}

static inline bool symbol_is_in_code(const struct elf_file *file, const GElf_Sym *symbol)
{
	if (symbol->st_shndx == SHN_XINDEX)
		return true;
	return symbol->st_shndx < MIN(file->sections.count, SHN_LORESERVE) &&
	       (file->sections.items[symbol->st_shndx].flags & SHF_EXECINSTR);
}

static inline bool symbol_at(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
	return index < table->count && gelf_getsym(table->data, (int)index, symbol);
}
