#include "utils/elf/static_program.h"

#include "utils/base/bytes.h"
#include "utils/elf/debug/debug_file.h"
#include "utils/elf/relocations.h"
#include "utils/elf/table.h"

/* An even word is an address, and an odd one has a further bit for each word that follows. */
static void add_packed(const struct elf_file *file, const struct elf_section *table, uint32_t type,
		       elf_relocation_vec *out)
{
	const uint64_t word = file->word_size;
	uint64_t next = 0;

	for (struct cursor in = cursor_of(table->bytes, (size_t)table->size);
	     cursor_left(&in) >= word;) {
		uint64_t entry = cursor_fixed(&in, file->word_size);
		uint64_t address = entry & 1 ? next : entry;

		next = address + (entry & 1 ? 8 * word - 1 : 1) * word;
		for (uint64_t bits = entry & 1 ? entry >> 1 : 1; bits;
		     bits >>= 1, address += word) {
			if (bits & 1)
				VEC_PUSH(out, { address, relocation_addend_at(file, address), "",
						type });
		}
	}
}

void elf_relocations(const struct elf_file *file, uint32_t relative, elf_relocation_vec *out)
{
	struct symbol_table symbols = symbol_table_of_type(file, SHT_DYNSYM);
	struct relocation_walk walk = { .file = file };

	while (relocation_walk_next(&walk)) {
		GElf_Sym symbol = { 0 };

		symbol_at(&symbols, GELF_R_SYM(walk.entry.r_info), &symbol);
		VEC_PUSH(out,
			 { walk.entry.r_offset, relocation_addend(&walk),
			   string_at(&symbols.names, symbol.st_name), relocation_type(&walk) });
	}
	VEC_FOR_EACH (section, &file->sections) {
		if (section->type == SHT_RELR && section->bytes)
			add_packed(file, section, relative, out);
	}
}

static void read_symbols(const struct elf_file *file, struct string_map *symbols)
{
	struct symbol_table table = symbol_table_of_type(file, SHT_SYMTAB);
	GElf_Sym symbol;

	/* A linker may make any symbol local. The global ones come later, and so win. */
	for (size_t i = 1; symbol_at(&table, i, &symbol); i++) {
		const char *name = string_at(&table.names, symbol.st_name);
		bool is_mangled = name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');

		if (symbol.st_shndx != SHN_UNDEF && !is_mangled)
			string_map_at(symbols, name)->value = symbol.st_value;
	}
}

struct error *static_program_read(const struct elf_file *file, const char *symbol_directory,
				  struct static_program *out)
{
	AUTO(elf_file_close) struct elf_file *debug = elf_debug_file_open(file, symbol_directory);

	read_symbols(debug ?: file, &out->symbols);
	if (!out->symbols.entries.count)
		return error_new("it is statically linked and stripped; keep its symbols, or put "
				 "its debug file beside it");
	/* musl's _init() has no room for a jump. */
	const uint64_t *constructors = string_map_find(&out->symbols, "__libc_start_init") ?:
					       string_map_find(&out->symbols, "_init");

	if (!constructors || !string_map_find(&out->symbols, "__libc_start_main") ||
	    !string_map_find(&out->symbols, "environ"))
		return error_new("it is statically linked, with neither glibc nor musl; link it "
				 "with one of those");
	out->constructors = *constructors;
	return NULL;
}
