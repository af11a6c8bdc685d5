#include "utils/plan/sym_file.h"

#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/elf/debug/symbol_image.h"
#include "utils/elf/frames.h"
#include "utils/elf/symbol_list.h"
#include "utils/trace/symbol_directory.h"

#define ARM_CONDITION_ALWAYS 0xe

/* A wrong address would have the program patched in the middle of an instruction. */
static bool starts_function(const struct elf_frames *frames, uint64_t address)
{
	const struct elf_frame *frame = elf_frames_at(frames, address);

	return frame && frame->address == address;
}

static void add_functions(struct symbol_image *image, const struct elf_file *file,
			  const struct symbol_list *listed, bool is_same_build)
{
	AUTO(elf_frames_free)
	struct elf_frames *frames = is_same_build ? NULL : elf_frames_load(file);

	VEC_FOR_EACH (symbol, &listed->symbols) {
		uint64_t address = ALIGN_DOWN(file->start, 4 * KIB) + symbol->address;
		uint8_t binding = symbol->type == 't' ? STB_LOCAL : STB_GLOBAL;

		if (!strchr("TtWw", symbol->type) || !elf_file_code(file, address, 1) ||
		    (frames && !starts_function(frames, address)))
			continue;
		symbol_image_add(image, symbol->name,
				 (Elf64_Sym){ .st_info = ELF64_ST_INFO(binding, STT_FUNC),
					      .st_value = address,
					      .st_size = symbol->size });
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
static bool tells_thumb_from_arm(const struct elf_file *file, const struct symbol_image *image)
{
	bool is_all_arm = true;

	for (size_t i = 1; i < image->symbols.count; i++) {
		uint64_t address = image->symbols.items[i].st_value;

		if (address & 1)
			return true;
		is_all_arm &= starts_as_arm_code(file, address);
	}
	return is_all_arm;
}

static struct error *convert(const struct elf_file *file, const char *path, struct elf_file **out)
{
	AUTO_SYMBOL_LIST struct symbol_list listed = { 0 };
	AUTO_SYMBOL_IMAGE struct symbol_image image = { 0 };
	AUTO_FREE char *build_id = elf_file_build_id(file);

	TRY(symbol_list_read(path, &listed));
	if (build_id && listed.build_id && strcmp(build_id, listed.build_id) != 0)
		return error_new("it is of another build; give that of this one");
	add_functions(&image, file, &listed, build_id && listed.build_id);
	if (image.symbols.count == 0)
		return error_new("it lists none of its functions; give one from uftrace.data");
	if (file->machine == EM_ARM && !tells_thumb_from_arm(file, &image))
		return error_new("it does not tell Thumb code from ARM; give an unstripped copy");
	return symbol_image_open(&image, file, out);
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

/* A trace names only the functions that were called, and this debug file stands in for .dynsym too.
 */
static struct error *convert_trace(const struct elf_file *file, const struct catalog *catalog,
				   uint32_t module, struct elf_file **out)
{
	AUTO_SYMBOL_IMAGE struct symbol_image image = { 0 };

	VEC_FOR_EACH (function, &catalog->functions) {
		uint8_t binding = *function->file ? STB_LOCAL : STB_GLOBAL;

		if (function->module != module || function->library || !*function->name ||
		    !elf_file_code(file, function->address, 1))
			continue;
		if (*function->file)
			symbol_image_add(
				&image, function->file,
				(Elf64_Sym){ .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FILE) });
		symbol_image_add(&image, function->name,
				 (Elf64_Sym){ .st_info = ELF64_ST_INFO(binding, STT_FUNC),
					      .st_value = function->address,
					      .st_size = function->size });
	}
	if (!image.symbols.count)
		return NULL;
	if (file->machine == EM_ARM)
		return error_new(
			"a trace does not tell Thumb code from ARM; give --with-syms to the "
			"command that reads this one");
	symbol_image_add_table(&image, file, SHT_DYNSYM);
	return symbol_image_open(&image, file, out);
}

struct elf_file *traced_symbols_open(const struct elf_file *file, const struct module *module,
				     const struct trace *earlier)
{
	uint32_t index = symbol_trace_module(earlier, module);
	struct elf_file *debug = NULL;

	if (index != NO_INDEX)
		log_and_free(error_wrap(convert_trace(file, trace_catalog(earlier), index, &debug),
					"cannot use %s for %s", trace_directory(earlier),
					file->path));
	return debug;
}
