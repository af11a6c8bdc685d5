/* Walks the relocations of every REL and RELA section that is loaded. Damaged ones are skipped. */
#pragma once

#include <gelf.h>

#include "utils/elf/file.h"

/* Set the file, and zero the rest. */
struct relocation_walk {
	const struct elf_file *file;
	/* If set, so many entries at the start of the table at that address are passed over. */
	uint64_t skipped_count, skipped_table;
	GElf_Rela entry;
	bool has_addend; /* or else `entry` has 0 there */
	size_t next_section;
	Elf_Data *data;
	int next_entry;
};

bool relocation_walk_next(struct relocation_walk *walk);

/* Where a table has no addends, each lies in the word to be relocated. 0 outside the file. */
uint64_t relocation_addend_at(const struct elf_file *file, uint64_t address);

static inline uint32_t relocation_type(const struct relocation_walk *walk)
{
	return (uint32_t)GELF_R_TYPE(walk->entry.r_info);
}

/* From either place. */
static inline uint64_t relocation_addend(const struct relocation_walk *walk)
{
	return walk->has_addend ? (uint64_t)walk->entry.r_addend :
				  relocation_addend_at(walk->file, walk->entry.r_offset);
}
