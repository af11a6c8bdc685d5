#include "utils/plan/sym_file.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "utils/base/file.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/frames.h"
#include "utils/trace/uftrace/data.h"

#define ARM_CONDITION_ALWAYS 0xe

enum { TEXT_SECTION = 1, SYMBOL_SECTION, NAME_SECTION, SECTION_COUNT };

struct symbol_tables {
	VEC(Elf64_Sym) symbols;
	byte_vec names;
};

/* A wrong address would have the program patched in the middle of an instruction. */
static bool starts_function(const struct elf_frames *frames, uint64_t address)
{
	const struct elf_frame *frame = elf_frames_at(frames, address);

	return frame && frame->address == address;
}

static void add_functions(struct symbol_tables *tables, const struct elf_file *file,
			  const struct uf_module *listed, bool is_same_build)
{
	AUTO(elf_frames_free)
	struct elf_frames *frames = is_same_build ? NULL : elf_frames_load(file);

	VEC_RESIZE(&tables->symbols, 1);
	bytes_put_string(&tables->names, "");
	VEC_FOR_EACH (symbol, &listed->symbols) {
		uint64_t address = ALIGN_DOWN(file->start, 4 * KIB) + symbol->address;
		uint8_t binding = symbol->type == 't' ? STB_LOCAL : STB_GLOBAL;

		if (!strchr("TtWw", symbol->type) || !elf_file_code(file, address, 1) ||
		    (frames && !starts_function(frames, address)))
			continue;
		VEC_PUSH(&tables->symbols, { .st_name = (uint32_t)tables->names.count,
					     .st_info = ELF64_ST_INFO(binding, STT_FUNC),
					     .st_shndx = TEXT_SECTION,
					     .st_value = address,
					     .st_size = symbol->size });
		bytes_put_string(&tables->names, symbol->name);
	}
}

/* A function has no flags to test yet, so its first instruction is unconditional. */
static bool starts_as_arm_code(const struct elf_file *file, uint64_t address)
{
	const uint8_t *code = elf_file_code(file, address, sizeof(uint32_t));

	return code && address % sizeof(uint32_t) == 0 && code[3] >> 4 >= ARM_CONDITION_ALWAYS;
}

/*
 * uftrace lists a Thumb function at an odd address, as ELF does. A list with none is believed only
 * if the code agrees, since a wrong guess would corrupt the program.
 */
static bool tells_thumb_from_arm(const struct elf_file *file, const struct symbol_tables *tables)
{
	bool is_all_arm = true;

	for (size_t i = 1; i < tables->symbols.count; i++) {
		uint64_t address = tables->symbols.items[i].st_value;

		if (address & 1)
			return true;
		is_all_arm &= starts_as_arm_code(file, address);
	}
	return is_all_arm;
}

static bool write_elf(int descriptor, const struct elf_file *file,
		      const struct symbol_tables *tables)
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
	size_t size = tables->symbols.count * sizeof(Elf64_Sym);
	/* The cache of plans tells debug files apart by their sections' addresses and sizes. */
	uint32_t hash = (uint32_t)XXH3_64bits_withSeed(tables->names.items, tables->names.count,
						       XXH3_64bits(tables->symbols.items, size));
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
				   .sh_size = tables->names.count },
	};

	return file_write_all(descriptor, &header, sizeof(header)) &&
	       file_write_all(descriptor, sections, sizeof(sections)) &&
	       file_write_all(descriptor, tables->symbols.items, size) &&
	       file_write_all(descriptor, tables->names.items, tables->names.count);
}

static struct error *open_in_memory(const struct elf_file *file, const struct symbol_tables *tables,
				    struct elf_file **out)
{
	int descriptor = memfd_create("symbols", MFD_CLOEXEC);

	if (descriptor < 0)
		return error_errno("cannot hold its symbols");
	AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
	struct error *error = write_elf(descriptor, file, tables) ?
				      elf_file_open(path, out) :
				      error_errno("cannot hold its symbols");

	close(descriptor);
	return error;
}

static struct error *convert(const struct elf_file *file, const char *path, struct elf_file **out)
{
	AUTO_TEXT_FILE struct text_file text = { 0 };
	AUTO_FREE char *build_id = elf_file_build_id(file);
	const char *listed_id = NULL;

	TRY(text_file_open(path, GIB, &text));
	struct uf_module listed = { 0 };
	struct symbol_tables tables = { 0 };
	struct error *error;

	for (char *line; (line = text_file_line(&text));) {
		if (text_starts_with(line, UF_BUILD_ID_LINE))
			listed_id = line + strlen(UF_BUILD_ID_LINE);
		else
			uf_take_symbol(&listed, line);
	}
	add_functions(&tables, file, &listed, build_id && listed_id);
	if (build_id && listed_id && strcmp(build_id, listed_id) != 0)
		error = error_new("it is of another build; give that of this one");
	else if (tables.symbols.count == 1)
		error = error_new("it lists none of its functions; give one from uftrace.data");
	else if (file->machine == EM_ARM && !tells_thumb_from_arm(file, &tables))
		error = error_new("it does not tell Thumb code from ARM; give an unstripped copy");
	else
		error = open_in_memory(file, &tables, out);
	VEC_FREE(&listed.symbols);
	VEC_FREE(&tables.symbols);
	VEC_FREE(&tables.names);
	return error;
}

struct elf_file *sym_file_open(const struct elf_file *file, const char *directory)
{
	AUTO_FREE char *path = format_string("%s/%s.sym", directory, text_base_name(file->path));
	struct elf_file *debug = NULL;

	if (!access(path, F_OK))
		log_and_free(error_wrap(convert(file, path, &debug), "cannot use %s for %s", path,
					file->path));
	return debug;
}
