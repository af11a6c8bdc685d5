/* Reads the dynamic section, symbol versions and the relocations that the loader applies. */
#include "utils/elf/dynamic.h"

#include "utils/base/by_address.h"
#include "utils/base/map.h"
#include "utils/elf/relocations.h"
#include "utils/elf/table.h"

#define VERSION_INDEX_MASK 0x7fff
#define NO_TYPE UINT32_MAX

struct relocation_types {
	uint16_t machine;
	uint32_t jump_slot;
	uint32_t global_data;
	uint32_t relative;
};

static const struct relocation_types relocation_types[] = {
	{ EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE },
	{ EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_RELATIVE },
	{ EM_ARM, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_RELATIVE },
};

static struct relocation_types types_of(const struct elf_file *file)
{
	for (size_t i = 0; i < COUNT_OF(relocation_types); i++) {
		if (relocation_types[i].machine == file->machine)
			return relocation_types[i];
	}
	return (struct relocation_types){ file->machine, NO_TYPE, NO_TYPE, NO_TYPE };
}

/* Also tells `walk` which relocations name no symbol: nearly all those of a large program. */
static void read_tags(const struct elf_file *file, struct elf_dynamic *dynamic,
		      struct relocation_walk *walk)
{
	const struct elf_section *section = elf_file_section_of_type(file, SHT_DYNAMIC);
	struct string_table strings = linked_strings(file, section);
	Elf_Data *data = section_data(file, section);
	GElf_Dyn tag;

	for (int i = 0; data && gelf_getdyn(data, i, &tag) && tag.d_tag != DT_NULL; i++) {
		uint64_t value = tag.d_un.d_val;

		if (tag.d_tag == DT_NEEDED)
			VEC_PUSH(&dynamic->needed, string_at(&strings, value));
		else if (tag.d_tag == DT_SONAME)
			dynamic->soname = string_at(&strings, value);
		else if (tag.d_tag == DT_TEXTREL || (tag.d_tag == DT_FLAGS && (value & DF_TEXTREL)))
			dynamic->has_text_relocations = true;
		else if (tag.d_tag == DT_RELA || tag.d_tag == DT_REL)
			walk->skipped_table = value;
		else if (tag.d_tag == DT_RELACOUNT || tag.d_tag == DT_RELCOUNT)
			walk->skipped_count = value;
	}
}

/* Maps each needed version's index to where its library's name is in the dynamic strings. */
static void read_version_libraries(const struct elf_file *file, struct map *libraries)
{
	Elf_Data *data = section_data(file, elf_file_section_of_type(file, SHT_GNU_verneed));
	size_t versions_left = VERSION_INDEX_MASK;
	GElf_Verneed library;
	GElf_Vernaux version;

	for (uint64_t at = 0; data && at < data->d_size && gelf_getverneed(data, (int)at, &library);
	     at += library.vn_next) {
		for (uint64_t aux = at + library.vn_aux; versions_left && aux < data->d_size &&
							 gelf_getvernaux(data, (int)aux, &version);
		     aux += version.vna_next) {
			*map_at(libraries, version.vna_other & VERSION_INDEX_MASK) =
				library.vn_file;
			versions_left--;
			if (!version.vna_next)
				break;
		}
		if (!library.vn_next)
			break;
	}
}

/* An undefined symbol has no type if the link did not see its definition. */
static bool may_be_function(const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

static void read_imports(const struct elf_file *file, struct elf_dynamic *dynamic,
			 struct relocation_walk *walk)
{
	struct symbol_table symbols = symbol_table_of_type(file, SHT_DYNSYM);
	Elf_Data *versions = section_data(file, elf_file_section_of_type(file, SHT_GNU_versym));
	const struct relocation_types types = types_of(file);
	AUTO_MAP struct map libraries = { 0 };

	read_version_libraries(file, &libraries);
	while (relocation_walk_next(walk)) {
		uint32_t type = relocation_type(walk);
		size_t index = GELF_R_SYM(walk->entry.r_info);
		const uint64_t *library = NULL;
		GElf_Versym version;
		GElf_Sym symbol;

		if ((type != types.jump_slot && type != types.global_data) || index == 0 ||
		    !symbol_at(&symbols, index, &symbol) || !may_be_function(&symbol))
			continue;
		if (versions && gelf_getversym(versions, (int)index, &version))
			library = map_find(&libraries, version & VERSION_INDEX_MASK);
		VEC_PUSH(&dynamic->imports,
			 { .slot = walk->entry.r_offset,
			   .name = string_at(&symbols.names, symbol.st_name),
			   .library = library ? string_at(&symbols.names, *library) : NULL,
			   .is_jump_slot = type == types.jump_slot,
			   .is_defined = symbol.st_shndx != SHN_UNDEF });
	}
	SORT_BY_ADDRESS(&dynamic->imports);
}

struct elf_dynamic *elf_dynamic_load(const struct elf_file *file)
{
	struct elf_dynamic *dynamic = NEW(struct elf_dynamic);
	struct relocation_walk walk = { .file = file };

	read_tags(file, dynamic, &walk);
	read_imports(file, dynamic, &walk);
	return dynamic;
}

void elf_dynamic_free(struct elf_dynamic *dynamic)
{
	if (!dynamic)
		return;
	VEC_FREE(&dynamic->needed);
	VEC_FREE(&dynamic->imports);
	free(dynamic);
}

const struct elf_import *elf_dynamic_import(const struct elf_dynamic *dynamic, uint64_t slot)
{
	const struct elf_import *import = LAST_UP_TO(&dynamic->imports, slot);

	return import && import->slot == slot ? import : NULL;
}

void elf_dynamic_exports(const struct elf_file *file, elf_export_vec *exports)
{
	struct symbol_table symbols = symbol_table_of_type(file, SHT_DYNSYM);
	uint64_t mode_bit = file->machine == EM_ARM;
	GElf_Sym symbol;

	for (size_t i = 1; symbol_at(&symbols, i, &symbol); i++) {
		if (symbol.st_shndx != SHN_UNDEF && may_be_function(&symbol))
			VEC_PUSH(exports, { symbol.st_value & ~mode_bit,
					    string_at(&symbols.names, symbol.st_name),
					    GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC });
	}
}

void elf_dynamic_names(const struct elf_file *file, bool defined, string_vec *names)
{
	struct symbol_table symbols = symbol_table_of_type(file, SHT_DYNSYM);
	GElf_Sym symbol;

	for (size_t i = 1; symbol_at(&symbols, i, &symbol); i++) {
		if ((symbol.st_shndx != SHN_UNDEF) == defined)
			VEC_PUSH(names, string_at(&symbols.names, symbol.st_name));
	}
}

static uint64_t word_at(const struct elf_file *file, const uint8_t *bytes)
{
	uint64_t word = 0;

	memcpy(&word, bytes, file->word_size);
	return word;
}

static bool holds_relative_addend(const struct relocation_walk *walk, uint32_t relative)
{
	return walk->has_addend && relocation_type(walk) == relative;
}

void elf_section_pointers(const struct elf_file *file, const struct elf_section *section,
			  u64_vec *pointers)
{
	struct relocation_walk walk = { .file = file };
	const uint32_t relative = types_of(file).relative;
	size_t count = section->bytes ? section->size / file->word_size : 0;
	size_t first = pointers->count;

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(pointers, word_at(file, section->bytes + i * file->word_size));
	while (relocation_walk_next(&walk)) {
		uint64_t index = (walk.entry.r_offset - section->address) / file->word_size;

		if (index < count && holds_relative_addend(&walk, relative))
			pointers->items[first + index] = (uint64_t)walk.entry.r_addend;
	}
}

void elf_relative_targets(const struct elf_file *file, u64_vec *targets)
{
	struct relocation_walk walk = { .file = file };
	const uint32_t relative = types_of(file).relative;

	while (relocation_walk_next(&walk)) {
		if (holds_relative_addend(&walk, relative))
			VEC_PUSH(targets, (uint64_t)walk.entry.r_addend);
	}
}

static void keep_if_code(const struct elf_file *file, uint64_t pointer, u64_vec *pointers)
{
	if (pointer - file->start < file->end - file->start && elf_file_code(file, pointer, 1))
		VEC_PUSH(pointers, pointer);
}

void elf_code_pointers(const struct elf_file *file, u64_vec *pointers)
{
	struct relocation_walk walk = { .file = file };
	const uint32_t relative = types_of(file).relative;

	while (relocation_walk_next(&walk)) {
		if (holds_relative_addend(&walk, relative))
			keep_if_code(file, (uint64_t)walk.entry.r_addend, pointers);
	}
	/* REL and RELR keep the value in place, and a fixed-address program needs no relocation. */
	VEC_FOR_EACH (section, &file->sections) {
		bool may_hold_pointers = file->type == ET_EXEC || (section->flags & SHF_WRITE);

		if (section->type != SHT_PROGBITS || !(section->flags & SHF_ALLOC) ||
		    elf_section_is_code(section) || !may_hold_pointers)
			continue;
		for (uint64_t at = -section->address % file->word_size;
		     at + file->word_size <= section->size; at += file->word_size)
			keep_if_code(file, word_at(file, section->bytes + at), pointers);
	}
}
