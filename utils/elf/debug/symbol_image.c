#include "utils/elf/debug/symbol_image.h"

#include <xxhash.h>

#include "utils/base/bytes.h"
#include "utils/elf/table.h"

enum { TEXT_SECTION = 1, SYMBOL_SECTION, NAME_SECTION, SECTION_COUNT };

void symbol_image_add(struct symbol_image *image, const char *name, Elf64_Sym symbol)
{
	if (!image->symbols.count) {
		VEC_RESIZE(&image->symbols, 1);
		bytes_put_string(&image->names, "");
	}
	symbol.st_name = (uint32_t)image->names.count;
	symbol.st_shndx = ELF64_ST_TYPE(symbol.st_info) == STT_FILE ? SHN_ABS : TEXT_SECTION;
	VEC_PUSH(&image->symbols, symbol);
	bytes_put_string(&image->names, name);
}

void symbol_image_add_table(struct symbol_image *image, const struct elf_file *file, uint32_t type)
{
	struct symbol_table table = symbol_table_of_type(file, type);
	GElf_Sym symbol;

	for (size_t i = 1; symbol_at(&table, i, &symbol); i++) {
		if (symbol_is_in_code(file, &symbol) || GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			symbol_image_add(image, string_at(&table.names, symbol.st_name), symbol);
	}
}

struct error *symbol_image_open(const struct symbol_image *image, const struct elf_file *file,
				struct elf_file **out)
{
	Elf64_Ehdr header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = file->type,
			      .e_machine = file->machine,
			      .e_version = EV_CURRENT,
			      .e_shoff = sizeof(header),
			      .e_ehsize = sizeof(header),
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = SECTION_COUNT,
			      .e_shstrndx = NAME_SECTION };
	size_t start = sizeof(header) + SECTION_COUNT * sizeof(Elf64_Shdr);
	size_t size = image->symbols.count * sizeof(Elf64_Sym);
	/* The cache of plans tells debug files apart by their sections' addresses and sizes. */
	uint32_t hash = (uint32_t)XXH3_64bits_withSeed(image->names.items, image->names.count,
						       XXH3_64bits(image->symbols.items, size));
	Elf64_Shdr sections[SECTION_COUNT] = {
		[TEXT_SECTION] = { .sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR },
		[SYMBOL_SECTION] = { .sh_type = SHT_SYMTAB,
				     .sh_addr = hash,
				     .sh_offset = start,
				     .sh_size = size,
				     .sh_link = NAME_SECTION,
				     .sh_entsize = sizeof(Elf64_Sym) },
		[NAME_SECTION] = { .sh_type = SHT_STRTAB,
				   .sh_offset = start + size,
				   .sh_size = image->names.count },
	};
	byte_vec bytes = { 0 };

	VEC_APPEND(&bytes, (const uint8_t *)&header, sizeof(header));
	VEC_APPEND(&bytes, (const uint8_t *)sections, sizeof(sections));
	VEC_APPEND(&bytes, (const uint8_t *)image->symbols.items, size);
	VEC_APPEND(&bytes, image->names.items, image->names.count);
	return elf_file_from_bytes(file->path, bytes, out);
}

void symbol_image_free(struct symbol_image *image)
{
	VEC_FREE(&image->symbols);
	VEC_FREE(&image->names);
}
