#include "utils/trace/samples/sample.h"

void sample_put(byte_vec *bytes, const struct sample *sample)
{
	uint8_t *at = bytes_reserve(bytes, 5 * ULEB_ROOM);

	at = put_uleb(put_uleb(put_uleb(at, sample->kind), sample->time), sample->amount);
	bytes_commit(bytes, put_uleb(put_uleb(at, (uint32_t)(sample->item + 1)), sample->detail));
}

static bool makes_sense(const struct sample *sample, const struct catalog *catalog)
{
	switch (sample->kind) {
	case SAMPLE_PROGRAM:
		return sample->item == NO_INDEX || sample->item < catalog->functions.count;
	case SAMPLE_UNTIMED:
	case SAMPLE_CALLER:
		return sample->item < catalog->arcs.count;
	case SAMPLE_COUNT:
		return sample->item < catalog->arcs.count &&
		       (sample->detail == NO_INDEX || sample->detail < catalog->functions.count);
	default:
		return sample->kind < SAMPLE_KINDS;
	}
}

bool sample_read(struct sample_reader *reader, struct sample *out)
{
	while (reader->position < reader->bytes->count) {
		struct cursor in = cursor_of(reader->bytes->items + reader->position,
					     reader->bytes->count - reader->position);

		uint64_t kind = cursor_uleb(&in);

		out->kind = (enum sample_kind)MIN(kind, SAMPLE_KINDS);
		out->time = cursor_uleb(&in);
		out->amount = cursor_uleb(&in);
		out->item = (uint32_t)cursor_uleb(&in) - 1;
		out->detail = (uint32_t)cursor_uleb(&in);
		reader->position = reader->bytes->count - (in.failed ? 0 : cursor_left(&in));
		if (in.failed || out->amount > UINT64_MAX - out->time ||
		    !makes_sense(out, reader->catalog))
			continue;
		if (!reader->clock)
			return true;
		uint64_t start = clock_ns(reader->clock, out->time);

		if (out->kind != SAMPLE_COUNT)
			out->amount = MAX(clock_ns(reader->clock, out->time + out->amount), start) -
				      start;
		out->time = start;
		return true;
	}
	return false;
}
