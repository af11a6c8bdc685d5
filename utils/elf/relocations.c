#include "utils/elf/relocations.h"

#include "utils/base/bytes.h"
#include "utils/elf/table.h"

static bool read_relocation(struct relocation_walk *walk)
{
	GElf_Rel plain;

	if (!walk->data)
		return false;
	if (walk->has_addend)
		return gelf_getrela(walk->data, walk->next_entry++, &walk->entry);
	if (!gelf_getrel(walk->data, walk->next_entry++, &plain))
		return false;
	walk->entry = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

bool relocation_walk_next(struct relocation_walk *walk)
{
	while (!read_relocation(walk)) {
		if (walk->next_section == walk->file->sections.count)
			return false;

		const struct elf_section *section =
			&walk->file->sections.items[walk->next_section++];
		bool is_table = (section->type == SHT_RELA || section->type == SHT_REL) &&
				(section->flags & SHF_ALLOC);

		walk->data = is_table ? section_data(walk->file, section) : NULL;
		walk->has_addend = section->type == SHT_RELA;
		walk->next_entry = 0;
		if (section->address == walk->skipped_table)
			walk->next_entry = (int)MIN(walk->skipped_count, INT32_MAX - 1);
	}
	return true;
}

uint64_t relocation_addend_at(const struct elf_file *file, uint64_t address)
{
	const uint8_t *bytes = elf_file_bytes(file, address, file->word_size);
	struct cursor in = cursor_of(bytes, bytes ? file->word_size : 0);

	return cursor_fixed(&in, file->word_size);
}
