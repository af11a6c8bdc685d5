/*
 * BOLT's address translation note, from -enable-bat: where the code of a rewritten binary came from
 * in the original one. doc/profile-formats.md has the encoding.
 */
#pragma once

#include "utils/elf/file.h"

#define BAT_SECTION ".note.bolt_bat"

/* From here on, the code comes from `input_offset` in the original function. */
struct bat_entry {
	uint64_t address;
	uint64_t block_hash; /* 0 for a branch, and for a block that BOLT added itself */
	uint32_t input_offset;
	uint32_t block_index; /* in the original function */
	bool is_branch; /* a call or jump instruction, rather than the start of a block */
};

/* A rewritten function's hot part, or a cold part that was split off it. */
struct bat_fragment {
	uint64_t address;
	uint64_t hot_address; /* its own address if it is the hot part */
	uint64_t function_hash; /* these two are of the original function */
	uint32_t block_count;
	/* By address. Deleted blocks lie at the end of the hot part. */
	VEC(struct bat_entry) entries;
};

struct bat {
	VEC(struct bat_fragment) fragments; /* by address */
};

/* `note` is the whole section. */
struct error *bat_decode(const uint8_t *note, size_t size, struct bat **out);
/* Gives NULL for a file without the note. */
struct error *bat_load(const struct elf_file *file, struct bat **out);
void bat_free(struct bat *bat);
DEFINE_AUTO(bat_free, struct bat *)

/* The fragment that starts at `address`, or NULL: BOLT left that function as it was. */
const struct bat_fragment *bat_fragment_at(const struct bat *bat, uint64_t address);

static inline bool bat_starts_input_block(const struct bat_entry *entry)
{
	return entry->block_hash != 0;
}
