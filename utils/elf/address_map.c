#include "utils/elf/address_map.h"

#include "utils/base/bytes.h"
#include "utils/elf/by_address.h"

#define NAME ".llvm_bb_addr_map"
#define KNOWN_VERSION 2
#define FEATURE_RANGES 8
/* Before version 1 the section had another type, and no version byte. */
#define SECTION_ADDRESS_MAP_V0 0x6fff4c08

static struct error *unknown_version(unsigned version)
{
	return error_new(
		NAME " has version %u, and only version %u is known; build with clang 17, 18 or 19",
		version, KNOWN_VERSION);
}

static void decode_range(struct cursor *cursor, uint64_t address, uint64_t function,
			 mapped_block_vec *blocks)
{
	for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--) {
		uint64_t id = cursor_uleb(cursor);
		uint64_t gap = cursor_uleb(cursor);
		uint64_t size = cursor_uleb(cursor);
		uint64_t flags = cursor_uleb(cursor);

		cursor->failed |= (id | gap | size | flags) > UINT32_MAX;
		/* The linker gives a function that it discarded the address 0. */
		if (function)
			VEC_PUSH(blocks,
				 (struct mapped_block){ address + gap, function, size, id, flags });
		address += gap + size;
	}
}

static struct error *decode_function(struct cursor *cursor, unsigned word_size,
				     mapped_block_vec *blocks)
{
	unsigned version = cursor_fixed(cursor, 1);
	unsigned features = cursor_fixed(cursor, 1);

	if (cursor->failed)
		return NULL;
	if (version != KNOWN_VERSION)
		return unknown_version(version);
	if (features & ~FEATURE_RANGES)
		return error_new(
			NAME
			" has the unknown features %#x; build without -mllvm -pgo-analysis-map",
			features & ~FEATURE_RANGES);

	uint64_t range_count = features & FEATURE_RANGES ? cursor_uleb(cursor) : 1;
	uint64_t function = 0;

	for (uint64_t i = 0; i < range_count && !cursor->failed; i++) {
		uint64_t address = cursor_fixed(cursor, word_size);

		function = i ? function : address;
		decode_range(cursor, address, function, blocks);
	}
	return NULL;
}

static struct error *decode_section(const uint8_t *bytes, size_t size, unsigned word_size,
				    mapped_block_vec *blocks)
{
	struct cursor cursor = cursor_of(bytes, size);

	while (cursor_left(&cursor)) {
		size_t offset = size - cursor_left(&cursor);

		TRY(decode_function(&cursor, word_size, blocks));
		if (cursor.failed)
			return error_new(
				NAME " is damaged in the entry at byte %zu; link the binary again",
				offset);
	}
	return NULL;
}

struct error *address_map_decode(const uint8_t *bytes, size_t size, unsigned word_size,
				 mapped_block_vec *blocks)
{
	TRY(decode_section(bytes, size, word_size, blocks));
	SORT_BY_ADDRESS(blocks);
	return NULL;
}

struct error *address_map_load(const struct elf_file *file, mapped_block_vec *blocks)
{
	VEC_FOR_EACH (section, &file->sections) {
		if (section->type == SECTION_ADDRESS_MAP_V0)
			return error_wrap(unknown_version(0), "%s", file->path);
		if (section->type == SECTION_ADDRESS_MAP)
			TRY(error_wrap(decode_section(section->bytes, section->size,
						      file->word_size, blocks),
				       "%s", file->path));
	}
	SORT_BY_ADDRESS(blocks);
	return NULL;
}
