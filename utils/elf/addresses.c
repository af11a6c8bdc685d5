#include "utils/elf/addresses.h"

#include "utils/base/by_address.h"
#include "utils/elf/table.h"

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

void elf_name_addresses(const struct elf_file *file, elf_sized_symbol_vec *out)
{
	struct symbol_table table = symbol_table_of_type(file, SHT_DYNSYM);
	GElf_Sym symbol;

	elf_list_sized_symbols(file, out);
	/* To a program that is not position-independent, a library's function is its PLT entry. */
	for (size_t index = 0; symbol_at(&table, index, &symbol); index++) {
		if (symbol.st_shndx == SHN_UNDEF && symbol.st_value)
			VEC_PUSH(out,
				 { symbol.st_value, 1, string_at(&table.names, symbol.st_name) });
	}
	SORT_BY_ADDRESS(out);
}

const char *elf_name_of_address(const elf_sized_symbol_vec *symbols, uint64_t address)
{
	const struct elf_sized_symbol *last = LAST_UP_TO(symbols, address), *best = NULL;

	for (size_t i = last ? (size_t)(last - symbols->items) + 1 : 0;
	     i-- && symbols->items[i].address == last->address;) {
		const struct elf_sized_symbol *alias = &symbols->items[i];

		/* `environ` is plainer than `__environ`. */
		if (address - alias->address < alias->size &&
		    (!best || strspn(alias->name, "_") <= strspn(best->name, "_")))
			best = alias;
	}
	return best ? best->name : NULL;
}
