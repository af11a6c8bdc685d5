#include "utils/elf/llvm/bat.h"

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"

#define NOTE_NAME "BOLT"
#define NOTE_TYPE 1

struct decoder {
	struct cursor cursor;
	struct bat *bat;
	uint64_t address; /* every address is a step from the one before */
};

void bat_free(struct bat *bat)
{
	VEC_FOR_EACH (fragment, &bat->fragments)
		VEC_FREE(&fragment->entries);
	VEC_FREE(&bat->fragments);
	free(bat);
}

/* The first entries lie `skew` bytes from their input offsets, and so state none. */
static void decode_entries(struct decoder *decoder, struct bat_fragment *fragment, uint32_t skew)
{
	struct cursor *cursor = &decoder->cursor;
	uint32_t count = cursor_uleb32(cursor);
	uint32_t unmoved_count = cursor_uleb32(cursor);
	const uint8_t *branch_bits = cursor_bytes(cursor, ((uint64_t)unmoved_count + 7) / 8);
	uint32_t value = 0, block_index = 0;

	cursor->failed |= unmoved_count > count;
	for (uint32_t i = 0; i < count && !cursor->failed; i++) {
		struct bat_entry entry = { .address = decoder->address += cursor_uleb32(cursor) };

		if (i < unmoved_count)
			value = ((uint32_t)(entry.address - fragment->address) + skew) << 1 |
				(branch_bits[i / 8] >> i % 8 & 1);
		else
			value += (uint32_t)cursor_sleb(cursor);
		entry.input_offset = value >> 1;
		entry.is_branch = value & 1;
		if (!entry.is_branch) {
			entry.block_hash = cursor_fixed(cursor, sizeof(uint64_t));
			/* A step backwards is stored as a wrapped number. */
			entry.block_index = block_index += (uint32_t)cursor_uleb(cursor);
			cursor->failed |= entry.block_hash && block_index >= fragment->block_count;
		}
		VEC_PUSH(&fragment->entries, entry);
	}
}

static struct bat_fragment *add_fragment(struct decoder *decoder)
{
	decoder->address += cursor_uleb(&decoder->cursor);
	VEC_PUSH(&decoder->bat->fragments, (struct bat_fragment){ .address = decoder->address });
	return &VEC_LAST(&decoder->bat->fragments);
}

static void decode_hot_parts(struct decoder *decoder)
{
	struct cursor *cursor = &decoder->cursor;

	for (uint32_t left = cursor_uleb32(cursor); left && !cursor->failed; left--) {
		struct bat_fragment *fragment = add_fragment(decoder);

		fragment->hot_address = fragment->address;
		fragment->function_hash = cursor_fixed(cursor, sizeof(uint64_t));
		fragment->block_count = cursor_uleb32(cursor);

		uint32_t extra_entry_points = cursor_uleb32(cursor);

		decode_entries(decoder, fragment, 0);
		for (; extra_entry_points && !cursor->failed; extra_entry_points--)
			cursor_uleb32(cursor);
	}
}

static void decode_cold_parts(struct decoder *decoder)
{
	struct cursor *cursor = &decoder->cursor;
	size_t hot_count = decoder->bat->fragments.count;
	uint64_t hot_index = 0;

	for (uint32_t left = cursor_uleb32(cursor); left && !cursor->failed; left--) {
		struct bat_fragment *fragment = add_fragment(decoder);

		hot_index += cursor_uleb(cursor);
		if (hot_index >= hot_count) {
			cursor->failed = true;
			return;
		}

		const struct bat_fragment *hot = &decoder->bat->fragments.items[hot_index];

		fragment->hot_address = hot->address;
		fragment->function_hash = hot->function_hash;
		fragment->block_count = hot->block_count;
		decode_entries(decoder, fragment, cursor_uleb32(cursor));
	}
}

struct error *bat_decode(const uint8_t *note, size_t size, struct bat **out)
{
	AUTO(bat_free) struct bat *bat = NEW(struct bat);
	struct cursor header = cursor_of(note, size);
	uint64_t name_size = cursor_fixed(&header, sizeof(uint32_t));
	uint64_t body_size = cursor_fixed(&header, sizeof(uint32_t));
	unsigned type = cursor_fixed(&header, sizeof(uint32_t));
	const uint8_t *name = cursor_bytes(&header, ALIGN_UP(name_size, 4));
	const uint8_t *body = cursor_bytes(&header, body_size);

	if (header.failed || name_size != sizeof(NOTE_NAME) ||
	    memcmp(name, NOTE_NAME, sizeof(NOTE_NAME)) != 0)
		return error_new(BAT_SECTION
				 " is no BOLT note; run llvm-bolt with -enable-bat again");
	if (type != NOTE_TYPE)
		return error_new(BAT_SECTION
				 " has the unknown type %u; rewrite the binary with BOLT 19",
				 type);

	struct decoder decoder = { cursor_of(body, body_size), bat, 0 };

	decode_hot_parts(&decoder);
	decode_cold_parts(&decoder);
	/* The note has no version, but another encoding will not end at exactly the same byte. */
	if (decoder.cursor.failed || cursor_left(&decoder.cursor))
		return error_new(
			BAT_SECTION
			" is damaged or of an unknown version; rewrite the binary with BOLT 19");
	SORT_BY_ADDRESS(&bat->fragments);
	*out = TAKE(bat);
	return NULL;
}

struct error *bat_load(const struct elf_file *file, struct bat **out)
{
	const struct elf_section *section = elf_file_section(file, BAT_SECTION);

	*out = NULL;
	if (!section || !section->bytes)
		return NULL;
	return error_wrap(bat_decode(section->bytes, section->size, out), "%s", file->path);
}

const struct bat_fragment *bat_fragment_at(const struct bat *bat, uint64_t address)
{
	const struct bat_fragment *fragment = LAST_UP_TO(&bat->fragments, address);

	return fragment && fragment->address == address ? fragment : NULL;
}
