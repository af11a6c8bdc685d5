/*
 * Any bytes given as the two probe sections are refused, or give a table whose indices hold. The
 * first two bytes are the size of the descriptors, and the probes follow those.
 */
#include "utils/elf/llvm/probes.h"

#include "utils/base/bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check(const struct probe_table *table)
{
	VEC_FOR_EACH (probe, &table->probes)
		if (probe->frame >= table->frames.count)
			abort();
	for (uint32_t i = 0; i < table->frames.count; i++) {
		const struct probe_frame *frame = &table->frames.items[i];

		if (frame->descriptor >= table->descriptors.count ||
		    (frame->parent != NO_PROBE_FRAME && frame->parent >= i))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor cursor = cursor_of(bytes, size);
	uint64_t descriptors_size = cursor_fixed(&cursor, 2);
	const uint8_t *descriptors = cursor_bytes(&cursor, descriptors_size);
	struct probe_table table = { 0 };

	if (cursor.failed)
		return 0;

	AUTO(error_free)
	struct error *error = probe_decode_descriptors(descriptors, descriptors_size, &table);

	/* Each function has a symbol, at the address of its descriptor's number. */
	if (!error)
		error = probe_decode(cursor.at, cursor_left(&cursor), &table.descriptor_by_guid,
				     &table);
	check(&table);
	probe_table_free(&table);
	return 0;
}
