/* The section is an ELF file in xz's format. Its table leaves out whatever .dynsym has. */
#include "utils/elf/debug/mini_debug.h"

#include <lzma.h>

#include "utils/base/bytes.h"
#include "utils/base/log.h"
#include "utils/elf/debug/symbol_image.h"

#define STEP (256 * KIB)
#define LARGEST_FILE GIB

static struct error *decompress(const struct elf_section *section, byte_vec *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, LARGEST_FILE, 0);

	stream.next_in = section->bytes;
	stream.avail_in = section->size;
	while (status == LZMA_OK && out->count < LARGEST_FILE) {
		stream.next_out = bytes_reserve(out, STEP);
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		bytes_commit(out, stream.next_out);
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return NULL;
	VEC_FREE(out);
	return error_new("it is not a whole xz stream of up to 1 GiB");
}

static struct error *convert(const struct elf_file *file, const struct elf_section *section,
			     struct elf_file **out)
{
	AUTO(elf_file_close) struct elf_file *mini = NULL;
	AUTO_SYMBOL_IMAGE struct symbol_image image = { 0 };
	byte_vec bytes = { 0 };

	TRY(decompress(section, &bytes));
	TRY(elf_file_from_bytes(file->path, bytes, &mini));
	symbol_image_add_table(&image, mini, SHT_SYMTAB);
	symbol_image_add_table(&image, file, SHT_DYNSYM);
	return symbol_image_open(&image, file, out);
}

struct elf_file *elf_mini_debug_open(const struct elf_file *file)
{
	const struct elf_section *section = elf_file_section(file, ".gnu_debugdata");
	struct elf_file *debug = NULL;

	if (section && section->bytes)
		log_and_free(error_hint(error_wrap(convert(file, section, &debug),
						   "cannot read .gnu_debugdata of %s", file->path),
					"install its debug file"));
	return debug;
}
