/*
 * .llvm_bb_addr_map, which clang writes under -fbasic-block-address-map: where each of the
 * compiler's basic blocks lies. doc/profile-formats.md has the encoding.
 */
#pragma once

#include "utils/elf/file.h"

#define SECTION_ADDRESS_MAP 0x6fff4c0a

/* Bits. */
enum mapped_block_flag {
	MAPPED_RETURNS = 1 << 0,
	MAPPED_TAIL_CALL = 1 << 1,
	MAPPED_LANDING_PAD = 1 << 2,
	MAPPED_FALLS_THROUGH = 1 << 3,
	MAPPED_INDIRECT_BRANCH = 1 << 4,
};

struct mapped_block {
	uint64_t address;
	uint64_t function; /* the address of the function's first range */
	uint32_t size; /* may be 0, and padding may follow */
	uint32_t id; /* the compiler's: 0 is the entry, and the others follow no order */
	uint32_t flags;
};

/* By address. An empty block comes before the one whose address it shares. */
typedef VEC(struct mapped_block) mapped_block_vec;

/* Appends the blocks of one section's functions, and sorts. Refuses an unknown version by name. */
struct error *address_map_decode(const uint8_t *bytes, size_t size, unsigned word_size,
				 mapped_block_vec *blocks);
/* The same for all of the file's maps. A file with none adds nothing. */
struct error *address_map_load(const struct elf_file *file, mapped_block_vec *blocks);
