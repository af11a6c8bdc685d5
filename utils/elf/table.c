/* Looks up symbol and string tables once, so that reading an entry needs only a bounds check. */
#include "utils/elf/table.h"

Elf_Data *section_data(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || !section->bytes)
		return NULL;
	return elf_getdata(elf_getscn(file->elf, section->index), NULL);
}

struct string_table linked_strings(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || section->link >= file->sections.count)
		return (struct string_table){ 0 };

	const struct elf_section *strings = &file->sections.items[section->link];
	const char *text = (const char *)strings->bytes;
	const char *last = text ? memrchr(text, 0, strings->size) : NULL;

	return (struct string_table){ text, last ? (size_t)(last - text) + 1 : 0 };
}

struct symbol_table symbol_table_of_type(const struct elf_file *file, uint32_t type)
{
	const struct elf_section *section = elf_file_section_of_type(file, type);
	Elf_Data *data = section_data(file, section);

	if (!data || data->d_type != ELF_T_SYM)
		return (struct symbol_table){ 0 };
	return (struct symbol_table){
		.data = data,
		.count = data->d_size /
			 (file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)),
		.names = linked_strings(file, section),
	};
}
