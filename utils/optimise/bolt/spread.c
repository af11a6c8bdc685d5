#include "utils/optimise/bolt/spread.h"

#include <fcntl.h>
#include <unistd.h>

#include "utils/base/file.h"

bool bolt_needs_spreading(const struct elf_file *file)
{
	return file->word_size == 8 && file->type == ET_DYN && elf_file_section(file, ".relr.dyn");
}

static bool put_segments(const struct elf_file *file, int out, const Elf64_Ehdr *header)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		uint64_t at = header->e_phoff + i * sizeof(Elf64_Phdr);
		Elf64_Phdr segment;

		memcpy(&segment, file->bytes + at, sizeof(segment));
		if (segment.p_memsz && segment.p_vaddr)
			segment.p_offset = segment.p_vaddr;
		if (!file_write_at(out, at, &segment, sizeof(segment)))
			return false;
	}
	return true;
}

/* What is not loaded follows at `end`, and then the table. */
static bool put_sections(const struct elf_file *file, int out, Elf64_Ehdr *header, uint64_t end)
{
	AUTO_FREE Elf64_Shdr *table = NEW_ARRAY(Elf64_Shdr, file->sections.count);

	memcpy(table, file->bytes + header->e_shoff, file->sections.count * sizeof(*table));
	for (size_t i = 1; i < file->sections.count; i++) {
		const struct elf_section *section = &file->sections.items[i];

		if (section->flags & SHF_ALLOC) {
			table[i].sh_offset = section->address;
			continue;
		}
		table[i].sh_offset = end = ALIGN_UP(end, (uint64_t)sizeof(Elf64_Xword));
		if (!section->bytes)
			continue;
		if (!file_write_at(out, end, section->bytes, section->size))
			return false;
		end += section->size;
	}
	header->e_shoff = ALIGN_UP(end, (uint64_t)sizeof(Elf64_Xword));
	return file_write_at(out, header->e_shoff, table, file->sections.count * sizeof(*table));
}

static bool put_all(const struct elf_file *file, int out)
{
	Elf64_Ehdr header;
	uint64_t end = 0;

	memcpy(&header, file->bytes, sizeof(header));
	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->type != PT_LOAD)
			continue;
		if (!file_write_at(out, segment->address, file->bytes + segment->offset,
				   segment->file_size))
			return false;
		end = MAX(end, segment->address + segment->file_size);
	}
	return put_segments(file, out, &header) && put_sections(file, out, &header, end) &&
	       file_write_at(out, 0, &header, sizeof(header));
}

struct error *bolt_spread(const struct elf_file *file, const char *path)
{
	if (file->start)
		return error_new(
			"BOLT would damage the packed relocations of %s; link it with -Wl,-z,nopack-relative-relocs",
			file->path);
	int out = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
	struct error *error =
		out >= 0 && put_all(file, out) ? NULL : error_errno("cannot write %s", path);

	close(out);
	return error;
}
