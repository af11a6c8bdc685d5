#include "utils/elf/llvm/probes.h"

#include <md5.h>

#include "utils/base/by_address.h"
#include "utils/base/bytes.h"

#define INFO_KIND 0x0f
#define INFO_PLACEHOLDER 0x20
#define INFO_DISCRIMINATOR 0x40
#define INFO_DELTA 0x80
#define KIND_BLOCK 0
#define LAST_KIND 2

/* A record whose inlinees are still to come. */
struct open_frame {
	uint32_t frame; /* NO_PROBE_FRAME if it or a parent has no descriptor */
	uint64_t inlinees_left;
};

struct decoder {
	struct cursor cursor;
	const struct map *addresses;
	struct probe_table *table;
	uint64_t address; /* of the last probe */
	bool is_placed; /* false in a function that the linker discarded */
};

uint64_t probe_guid(const char *name)
{
	uint8_t digest[MD5_DIGEST_LENGTH] = { 0 };
	struct cursor cursor = cursor_of(digest, sizeof(digest));
	MD5_CTX context;

	MD5Init(&context);
	MD5Update(&context, (const uint8_t *)name, strlen(name));
	MD5Final(digest, &context);
	return cursor_fixed(&cursor, sizeof(uint64_t));
}

static struct error *damaged(const char *section, size_t offset)
{
	return error_new(
		"%s is damaged or of an unknown version at byte %zu; build with clang 19 to 23",
		section, offset);
}

struct error *probe_decode_descriptors(const uint8_t *bytes, size_t size, struct probe_table *table)
{
	struct cursor cursor = cursor_of(bytes, size);

	while (cursor_left(&cursor)) {
		size_t offset = size - cursor_left(&cursor);
		uint64_t guid = cursor_fixed(&cursor, sizeof(guid));
		uint64_t checksum = cursor_fixed(&cursor, sizeof(checksum));
		uint64_t length = cursor_uleb(&cursor);
		const char *name = (const char *)cursor_bytes(&cursor, length);

		if (cursor.failed)
			return damaged(PROBE_DESCRIPTOR_SECTION, offset);
		if (map_find(&table->descriptor_by_guid, guid))
			continue;
		*map_at(&table->descriptor_by_guid, guid) = table->descriptors.count;
		VEC_PUSH(&table->descriptors,
			 (struct probe_descriptor){ copy_prefix(name, length), checksum });
	}
	return NULL;
}

static void restart_at_symbol(struct decoder *decoder, uint64_t guid)
{
	const uint64_t *address = map_find(decoder->addresses, guid);

	decoder->address = address ? *address : 0;
	decoder->is_placed = address;
}

static void decode_probe(struct decoder *decoder, uint32_t frame)
{
	struct cursor *cursor = &decoder->cursor;
	uint64_t index = cursor_uleb(cursor);
	unsigned info = cursor_fixed(cursor, 1);

	if (info & INFO_DELTA)
		decoder->address += (uint64_t)cursor_sleb(cursor);
	else
		restart_at_symbol(decoder, cursor_fixed(cursor, sizeof(uint64_t)));
	if (info & INFO_DISCRIMINATOR)
		cursor_uleb(cursor);
	/* Only releases before the placeholders had absolute addresses. */
	cursor->failed |= index > UINT16_MAX || (info & INFO_KIND) > LAST_KIND ||
			  !(info & (INFO_DELTA | INFO_PLACEHOLDER));
	if (!(info & INFO_PLACEHOLDER) && decoder->is_placed && frame != NO_PROBE_FRAME)
		VEC_PUSH(&decoder->table->probes,
			 (struct probe){ decoder->address, frame, index,
					 (info & INFO_KIND) != KIND_BLOCK });
}

static struct open_frame decode_record(struct decoder *decoder, const struct open_frame *parent)
{
	struct cursor *cursor = &decoder->cursor;
	struct probe_table *table = decoder->table;
	uint64_t call_index = parent ? cursor_uleb(cursor) : 0;
	uint64_t guid = cursor_fixed(cursor, sizeof(guid));
	uint64_t probe_count = cursor_uleb(cursor);
	struct open_frame open = { NO_PROBE_FRAME, cursor_uleb(cursor) };
	const uint64_t *descriptor = map_find(&table->descriptor_by_guid, guid);

	cursor->failed |= call_index > UINT16_MAX;
	if (!parent)
		restart_at_symbol(decoder, guid);
	if (descriptor && (!parent || parent->frame != NO_PROBE_FRAME)) {
		open.frame = table->frames.count;
		VEC_PUSH(&table->frames,
			 (struct probe_frame){ *descriptor, parent ? parent->frame : NO_PROBE_FRAME,
					       call_index });
	}
	for (; probe_count && !cursor->failed; probe_count--)
		decode_probe(decoder, open.frame);
	return open;
}

struct error *probe_decode(const uint8_t *bytes, size_t size, const struct map *addresses,
			   struct probe_table *table)
{
	struct decoder decoder = { cursor_of(bytes, size), addresses, .table = table };
	AUTO_VEC VEC(struct open_frame) stack = { 0 };

	while (cursor_left(&decoder.cursor) || stack.count) {
		size_t offset = size - cursor_left(&decoder.cursor);
		struct open_frame *parent = stack.count ? &VEC_LAST(&stack) : NULL;

		if (parent && !parent->inlinees_left--) {
			stack.count--;
			continue;
		}
		VEC_PUSH(&stack, decode_record(&decoder, parent));
		if (decoder.cursor.failed)
			return damaged(PROBE_SECTION, offset);
	}
	SORT_BY_ADDRESS(&table->probes);
	return NULL;
}

static struct error *load(const struct elf_file *file, const struct map *addresses,
			  struct probe_table *table)
{
	VEC_FOR_EACH (section, &file->sections)
		if (section->bytes && strcmp(section->name, PROBE_DESCRIPTOR_SECTION) == 0)
			TRY(probe_decode_descriptors(section->bytes, section->size, table));
	VEC_FOR_EACH (section, &file->sections)
		if (section->bytes && strcmp(section->name, PROBE_SECTION) == 0)
			TRY(probe_decode(section->bytes, section->size, addresses, table));
	return NULL;
}

struct error *probe_table_load(const struct elf_file *file, const struct elf_symbols *symbols,
			       struct probe_table *table)
{
	AUTO_MAP struct map addresses = { 0 };

	VEC_FOR_EACH (symbol, &symbols->symbols)
		*map_at(&addresses, probe_guid(symbol->name)) = symbol->address;
	return error_wrap(load(file, &addresses, table), "%s", file->path);
}

void probe_table_free(struct probe_table *table)
{
	VEC_FOR_EACH (descriptor, &table->descriptors)
		free(descriptor->name);
	VEC_FREE(&table->descriptors);
	VEC_FREE(&table->frames);
	VEC_FREE(&table->probes);
	map_free(&table->descriptor_by_guid);
}

const struct probe_descriptor *probe_find_descriptor(const struct probe_table *table,
						     const char *name)
{
	const uint64_t *index = map_find(&table->descriptor_by_guid, probe_guid(name));

	return index ? &table->descriptors.items[*index] : NULL;
}
