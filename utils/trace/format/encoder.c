#include "utils/trace/format/encoder.h"

#include <assert.h>
#include <endian.h>

#include "utils/base/few_bytes.h"
#include "utils/trace/payload.h"

/* Room is made for this many events at a time, so that the loops need no checks. */
#define SLICE 1024
/* Large enough to spread the cost of starting to compress over thousands of calls with values. */
#define EXTRAS_LIMIT (128 * KIB)
#define USUAL_PAYLOAD 64

static void put_extra(struct encoder *encoder, const struct event_batch *batch, struct event event,
		      uint32_t position)
{
	byte_vec *extras = &encoder->chunk.streams[CHUNK_EXTRAS];
	struct payload payload = event_payload(batch, event);
	uint8_t *at = bytes_reserve(extras, 3 * ULEB_ROOM + payload.size);

	at = put_uleb(at, position - encoder->last_extra);
	at = put_uleb(at, event.kind | (event.payload ? EXTRA_HAS_PAYLOAD : 0));
	if (event.payload)
		at = put_uleb(at, payload.size);
	bytes_commit(extras, payload.size ? mempcpy(at, payload.bytes, payload.size) : at);
	encoder->last_extra = position;
}

static uint32_t *token_end(struct encoder *encoder)
{
	return (uint32_t *)encoder->chunk.streams[CHUNK_TOKENS].items + encoder->chunk.events;
}

static void make_room(struct encoder *encoder, size_t count)
{
	byte_vec *streams = encoder->chunk.streams;
	size_t events = encoder->chunk.events + count;

	VEC_RESERVE(&streams[CHUNK_TOKENS], events * sizeof(uint32_t));
	VEC_RESERVE(&streams[CHUNK_HEADS], events);
	VEC_RESERVE(&streams[CHUNK_TAILS], streams[CHUNK_TAILS].count + count + ULEB_ROOM);
	VEC_RESERVE(&encoder->stack, encoder->stack.count + count);
}

/*
 * Adds entries and exits that have no payload and a short delta, up to the first event of another
 * sort: how many. Whether an event enters or exits cannot be predicted, so nothing branches on it.
 */
static __attribute__((noinline)) size_t add_plain_events(struct encoder *encoder,
							 const struct event *events, size_t count)
{
	byte_vec *streams = encoder->chunk.streams;
	uint32_t *tokens = token_end(encoder);
	uint8_t *heads = streams[CHUNK_HEADS].items + encoder->chunk.events;
	uint8_t *tail = streams[CHUNK_TAILS].items + streams[CHUNK_TAILS].count;
	struct event *top = encoder->stack.items + encoder->stack.count;
	struct event *lowest = encoder->stack.items + encoder->min_depth;
	uint64_t ticks = encoder->ticks;
	size_t i;

	for (i = 0; i < count; i++) {
		uint64_t time = events[i].time;
		uint64_t head = time - ticks;
		uint32_t tag = event_tag(&events[i]);
		ptrdiff_t exit_mask = -(ptrdiff_t)(tag & 1);

		/* The low bit is set in a bare exit, and this checks all the others. */
		if (UNLIKELY(tag != (BARE_EXIT_TAG & (uint32_t)exit_mask)))
			break;
		if (UNLIKELY(head >= HEAD_WIDE)) {
			if (head >= WIDE_DELTA_LIMIT)
				break;
			*tail++ = (uint8_t)head;
			head = HEAD_WIDE + (head >> 8);
		}
		ticks = time;
		tokens[i] = (events[i].arc + TOKEN_FIRST_ARC) & ~(uint32_t)exit_mask;
		*top = events[i];
		heads[i] = (uint8_t)head;
		top += exit_mask | 1;
		lowest = MIN(lowest, top);
	}
	assert(lowest >= encoder->stack.items);
	streams[CHUNK_TAILS].count = (size_t)(tail - streams[CHUNK_TAILS].items);
	encoder->stack.count = (size_t)(top - encoder->stack.items);
	encoder->min_depth = (uint32_t)(lowest - encoder->stack.items);
	encoder->ticks = ticks;
	encoder->chunk.events += (uint32_t)i;
	return i;
}

static void put_delta(struct encoder *encoder, uint64_t delta)
{
	byte_vec *tails = &encoder->chunk.streams[CHUNK_TAILS];
	uint8_t *head = &encoder->chunk.streams[CHUNK_HEADS].items[encoder->chunk.events];

	if (delta < HEAD_WIDE) {
		*head = (uint8_t)delta;
	} else if (delta < WIDE_DELTA_LIMIT) {
		*head = (uint8_t)(HEAD_WIDE + (delta >> 8));
		VEC_PUSH(tails, (uint8_t)delta);
	} else {
		*head = HEAD_LONG;
		bytes_put_uleb(tails, delta);
	}
}

static void add_any_event(struct encoder *encoder, const struct event_batch *batch,
			  struct event event)
{
	event.time = MAX(event.time, encoder->ticks);
	put_delta(encoder, event.time - encoder->ticks);
	encoder->ticks = event.time;
	if (event.payload || (event.kind != EVENT_ENTER && event.kind != EVENT_EXIT))
		put_extra(encoder, batch, event, encoder->chunk.events);
	if (event_opens(event)) {
		*token_end(encoder) = event.arc + TOKEN_FIRST_ARC;
		encoder->opens_without_call += event.kind != EVENT_ENTER;
		VEC_PUSH(&encoder->stack, event);
	} else if (event_closes(event)) {
		assert(encoder->stack.count);
		*token_end(encoder) = TOKEN_CLOSE;
		encoder->stack.count--;
		encoder->min_depth = MIN(encoder->min_depth, (uint32_t)encoder->stack.count);
	} else {
		*token_end(encoder) = TOKEN_NOTE;
		encoder->notes++;
	}
	encoder->chunk.events++;
}

/* A small limit on the events is there to save memory, so it holds their values back too. */
static size_t extras_limit(size_t event_limit)
{
	return MIN(MAX(4 * MIN(event_limit, EXTRAS_LIMIT), EXTRAS_LIMIT / 4), EXTRAS_LIMIT);
}

/* As add_plain_events(), for those that have a payload, and with the state in registers too. */
static __attribute__((noinline)) size_t add_calls_with_values(struct encoder *encoder,
							      const struct event_batch *batch,
							      size_t first, size_t count,
							      size_t most_extras)
{
	byte_vec *streams = encoder->chunk.streams, *extras = &streams[CHUNK_EXTRAS];
	const struct event *events = batch->events + first;

	if (!count || !events->payload || extras->count >= most_extras)
		return 0;
	/* Past this an event is still begun. Its room is made by then, unless it is a long one. */
	size_t room = MIN(most_extras - extras->count, count * USUAL_PAYLOAD);
	uint8_t *at = bytes_reserve(extras, room + 3 * ULEB_ROOM + KIB), *last = at + room;
	uint32_t *tokens = token_end(encoder);
	uint8_t *heads = streams[CHUNK_HEADS].items + encoder->chunk.events;
	uint8_t *tail = streams[CHUNK_TAILS].items + streams[CHUNK_TAILS].count;
	struct event *top = encoder->stack.items + encoder->stack.count;
	struct event *lowest = encoder->stack.items + encoder->min_depth;
	const struct payload *payloads = batch->payloads;
	uint32_t distance = encoder->chunk.events - encoder->last_extra;
	uint64_t ticks = encoder->ticks;
	size_t i;

	for (i = 0; i < count && at < last && events[i].payload; i++, distance = 1) {
		const struct event *event = &events[i];
		struct payload payload = payloads[event->payload - 1];
		uint8_t kind = event->kind;
		uint64_t head = event->time - ticks;
		ptrdiff_t exit_mask = -(ptrdiff_t)(kind == EVENT_EXIT);

		if (UNLIKELY((kind != EVENT_ENTER && !exit_mask) || head >= WIDE_DELTA_LIMIT ||
			     payload.size > KIB))
			break;
		*tail = (uint8_t)head;
		tail += head >= HEAD_WIDE;
		heads[i] = (uint8_t)(head >= HEAD_WIDE ? HEAD_WIDE + (head >> 8) : head);
		ticks = event->time;
		tokens[i] = (event->arc + TOKEN_FIRST_ARC) & ~(uint32_t)exit_mask;
		*top = events[i];
		top += exit_mask | 1;
		lowest = MIN(lowest, top);
		at = put_uleb(at, distance);
		*at++ = kind | EXTRA_HAS_PAYLOAD;
		at = put_uleb(at, payload.size);
		at = put_few_bytes(at, payload.bytes, payload.size);
	}
	assert(lowest >= encoder->stack.items);
	bytes_commit(extras, at);
	streams[CHUNK_TAILS].count = (size_t)(tail - streams[CHUNK_TAILS].items);
	encoder->stack.count = (size_t)(top - encoder->stack.items);
	encoder->min_depth = (uint32_t)(lowest - encoder->stack.items);
	encoder->ticks = ticks;
	encoder->chunk.events += (uint32_t)i;
	encoder->last_extra = i ? encoder->chunk.events - 1 : encoder->last_extra;
	return i;
}

bool encoder_is_full(const struct encoder *encoder, size_t limit)
{
	return encoder->chunk.events >= limit ||
	       encoder->chunk.streams[CHUNK_EXTRAS].count >= extras_limit(limit);
}

size_t encoder_add(struct encoder *encoder, const struct event_batch *batch, size_t first,
		   size_t limit)
{
	size_t next = first;

	if (!encoder->chunk.events && next < batch->count) {
		encoder->ticks = MAX(encoder->ticks, batch->events[next].time);
		encoder->chunk.start_ticks = encoder->ticks;
	}
	while (next < batch->count && !encoder_is_full(encoder, limit)) {
		size_t count = MIN(MIN(batch->count - next, limit - encoder->chunk.events), SLICE);
		size_t end = next + count;

		make_room(encoder, count);
		next += add_plain_events(encoder, batch->events + next, count);
		if (next < end)
			add_any_event(encoder, batch, batch->events[next++]);
		next += add_calls_with_values(encoder, batch, next, end - next,
					      extras_limit(limit));
	}
	return next - first;
}

#define NARROWED_AT_ONCE 16

/* Puts the tokens in their stored form, in place. Fixed groups let the compiler use vectors. */
static void finish_tokens(struct chunk *chunk)
{
	byte_vec *stream = &chunk->streams[CHUNK_TOKENS];
	size_t padded = ALIGN_UP((size_t)chunk->events, NARROWED_AT_ONCE);
	uint32_t bits = 0;

	stream->count = chunk->events * sizeof(uint32_t);
	VEC_RESIZE(stream, padded * sizeof(uint32_t));
	uint32_t *tokens = (uint32_t *)stream->items;

	for (size_t i = 0; i < padded; i++)
		bits |= tokens[i];
	chunk->token_size = bits > UINT16_MAX ? 4 : 2;
	stream->count = (size_t)chunk->events * chunk->token_size;
	if (chunk->token_size == 4) {
		for (size_t i = 0; i < padded; i++)
			tokens[i] = htole32(tokens[i]);
		return;
	}
	for (size_t group = 0; group < padded; group += NARROWED_AT_ONCE) {
		uint16_t narrow[NARROWED_AT_ONCE];

		for (size_t i = 0; i < NARROWED_AT_ONCE; i++)
			narrow[i] = htole16((uint16_t)tokens[group + i]);
		memcpy(stream->items + group * sizeof(uint16_t), narrow, sizeof(narrow));
	}
}

static void start_chunk(struct encoder *encoder)
{
	struct chunk *chunk = &encoder->chunk;
	uint32_t depth = (uint32_t)encoder->stack.count;

	for (size_t i = 0; i < CHUNK_STREAMS; i++)
		chunk->streams[i].count = 0;
	chunk_put_frames(chunk, &encoder->stack,
			 depth > WHOLE_STACK_LIMIT ? encoder->min_depth : 0);
	chunk->events = 0;
	chunk->start_ticks = encoder->ticks;
	encoder->min_depth = depth;
	encoder->notes = encoder->opens_without_call = encoder->last_extra = 0;
}

void encoder_seal(struct encoder *encoder, struct codec *codec, byte_vec *out,
		  struct chunk_entry *entry)
{
	struct chunk *chunk = &encoder->chunk;
	/* Opens and closes add up to the events, and differ by the change in depth. */
	size_t opens =
		(chunk->events - encoder->notes + encoder->stack.count - chunk->start_depth) / 2;

	finish_tokens(chunk);
	chunk->streams[CHUNK_HEADS].count = chunk->events;
	chunk_pack(chunk, codec, out);
	entry->first_ticks = chunk->start_ticks;
	entry->last_ticks = encoder->ticks;
	entry->events = chunk->events;
	entry->calls = (uint32_t)opens - encoder->opens_without_call;
	entry->min_depth = encoder->min_depth;
	entry->flags = (encoder->notes ? CHUNK_HAS_NOTES : 0) |
		       (chunk->first_frame ? CHUNK_PARTIAL_STACK : 0);
	start_chunk(encoder);
}

void encoder_shrink(struct encoder *encoder)
{
	for (size_t i = CHUNK_TOKENS; i < CHUNK_STREAMS; i++)
		VEC_FREE(&encoder->chunk.streams[i]);
}

void encoder_free(struct encoder *encoder)
{
	chunk_free(&encoder->chunk);
	VEC_FREE(&encoder->stack);
}
