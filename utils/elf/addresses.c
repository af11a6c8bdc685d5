#include "utils/elf/addresses.h"

#include "utils/elf/table.h"

void elf_name_addresses(const struct elf_file *file, struct map *names)
{
	static const uint32_t types[] = { SHT_SYMTAB, SHT_DYNSYM };

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		struct symbol_table table = symbol_table_of_type(file, types[i]);
		GElf_Sym symbol;

		for (size_t index = 0; symbol_at(&table, index, &symbol); index++) {
			int type = GELF_ST_TYPE(symbol.st_info);

			if ((type == STT_FUNC || type == STT_OBJECT) && symbol.st_value &&
			    !map_find(names, symbol.st_value))
				*map_at(names, symbol.st_value) =
					(uintptr_t)string_at(&table.names, symbol.st_name);
		}
	}
}

void elf_list_sized_symbols(const struct elf_file *file, elf_sized_symbol_vec *out)
{
	struct symbol_table table = symbol_table_of_type(
		file, elf_file_section_of_type(file, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM);
	GElf_Sym symbol;

	for (size_t index = 0; symbol_at(&table, index, &symbol); index++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC;
		bool is_thumb = is_code && file->machine == EM_ARM && symbol.st_value & 1;

		if ((is_code || type == STT_OBJECT) && symbol.st_size &&
		    symbol.st_shndx != SHN_UNDEF)
			VEC_PUSH(out, { symbol.st_value - is_thumb, symbol.st_size,
					string_at(&table.names, symbol.st_name) });
	}
}
