#include "utils/elf/llvm/address_map.h"

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"

#define NAME ".llvm_bb_addr_map"
#define OLDEST_VERSION 2
#define NEWEST_VERSION 5
#define WIDE_FEATURES_VERSION 5
/* Before version 1 the section had another type, and no version byte. */
#define SECTION_ADDRESS_MAP_V0 0x6fff4c08

/* Bits. */
enum feature {
	FEATURE_ENTRY_COUNT = 1 << 0,
	FEATURE_FREQUENCIES = 1 << 1,
	FEATURE_PROBABILITIES = 1 << 2,
	FEATURE_RANGES = 1 << 3,
	FEATURE_NO_BLOCKS = 1 << 4,
	FEATURE_CALL_SITES = 1 << 5,
	FEATURE_HASHES = 1 << 6,
	FEATURE_POST_LINK_COUNTS = 1 << 7,
	KNOWN_FEATURES = (1 << 8) - 1,
};

static struct error *unknown_version(unsigned version)
{
	return error_new(NAME
			 " has version %u, and only %u to %u are known; build with clang 17 to 23",
			 version, OLDEST_VERSION, NEWEST_VERSION);
}

/* Each call site is a step from the one before, and the size is one more step. */
static uint32_t read_block_size(struct cursor *cursor, unsigned features)
{
	uint32_t calls = features & FEATURE_CALL_SITES ? cursor_uleb32(cursor) : 0;
	uint64_t size = cursor_uleb32(cursor);

	for (; calls && !cursor->failed; calls--)
		size += cursor_uleb32(cursor);
	cursor->failed |= size > UINT32_MAX;
	return size;
}

/* Gives the number of blocks. */
static uint32_t decode_range(struct cursor *cursor, unsigned features, uint64_t address,
			     uint64_t function, mapped_block_vec *blocks)
{
	uint32_t count = cursor_uleb32(cursor);

	for (uint32_t i = 0; i < count && !cursor->failed; i++) {
		uint32_t id = cursor_uleb32(cursor);
		uint64_t start = address + cursor_uleb32(cursor);
		uint32_t size = read_block_size(cursor, features);
		uint32_t flags = cursor_uleb32(cursor);

		if (features & FEATURE_HASHES)
			cursor_bytes(cursor, sizeof(uint64_t));
		/* The linker gives a function that it discarded the address 0. */
		if (function)
			VEC_PUSH(blocks, (struct mapped_block){ start, function, size, id, flags });
		address = start + size;
	}
	return count;
}

static void skip_numbers(struct cursor *cursor, uint64_t count)
{
	for (; count && !cursor->failed; count--)
		cursor_uleb(cursor);
}

/* The profile that the compiler had, which -pgo-analysis-map appends. */
static void skip_analysis(struct cursor *cursor, unsigned features, uint64_t block_count)
{
	uint64_t post_link = !!(features & FEATURE_POST_LINK_COUNTS);

	skip_numbers(cursor, !!(features & FEATURE_ENTRY_COUNT));
	if (!(features & (FEATURE_FREQUENCIES | FEATURE_PROBABILITIES)))
		return;
	for (; block_count && !cursor->failed; block_count--) {
		skip_numbers(cursor, !!(features & FEATURE_FREQUENCIES) + post_link);
		if (features & FEATURE_PROBABILITIES)
			skip_numbers(cursor, cursor_uleb32(cursor) * (2 + post_link));
	}
}

static struct error *decode_function(struct cursor *cursor, unsigned word_size,
				     mapped_block_vec *blocks)
{
	unsigned version = cursor_fixed(cursor, 1);
	unsigned features = cursor_fixed(cursor, version < WIDE_FEATURES_VERSION ? 1 : 2);

	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		return unknown_version(version);
	if (features & ~KNOWN_FEATURES)
		return error_new(NAME " has the unknown features %#x; build with clang 17 to 23",
				 features & ~KNOWN_FEATURES);
	if (features & FEATURE_NO_BLOCKS)
		return error_new(
			NAME
			" lists no blocks; build without -mllvm -basic-block-address-map-skip-bb-entries");

	uint64_t range_count = features & FEATURE_RANGES ? cursor_uleb(cursor) : 1;
	uint64_t function = 0, block_count = 0;

	for (uint64_t i = 0; i < range_count && !cursor->failed; i++) {
		uint64_t address = cursor_fixed(cursor, word_size);

		function = i ? function : address;
		block_count += decode_range(cursor, features, address, function, blocks);
	}
	skip_analysis(cursor, features, block_count);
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
