#include "utils/trace/format/decoder.h"

#include <endian.h>

#define SLICE 1024
#define NO_EXTRA UINT64_MAX

static inline uint32_t token_at(const uint8_t *tokens, size_t token_size, size_t index)
{
	return token_size == 2 ? le16toh(((const uint16_t *)tokens)[index]) :
				 le32toh(((const uint32_t *)tokens)[index]);
}

static bool tokens_are_below(const struct chunk *chunk, uint64_t limit)
{
	const uint8_t *tokens = chunk->streams[CHUNK_TOKENS].items;
	uint32_t largest = 0;

	if (chunk->token_size == 2) {
		uint16_t narrow = 0;

		for (size_t i = 0; i < ALIGN_UP((size_t)chunk->events, 16); i++)
			narrow = MAX(narrow, (uint16_t)token_at(tokens, 2, i));
		return narrow < limit;
	}
	for (size_t i = 0; i < ALIGN_UP((size_t)chunk->events, 16); i++)
		largest = MAX(largest, token_at(tokens, 4, i));
	return largest < limit;
}

/* Zeroes after the end let a loop run over it, and check afterwards. */
static void pad(byte_vec *stream, size_t size)
{
	VEC_RESIZE(stream, stream->count + size);
	stream->count -= size;
}

static void find_next_extra(struct decoder *decoder, uint64_t previous)
{
	decoder->next_extra = cursor_left(&decoder->extras) ?
				      previous + (uint32_t)cursor_uleb(&decoder->extras) :
				      NO_EXTRA;
}

bool decoder_start(struct decoder *decoder, const clock_points *clock, size_t arc_count)
{
	struct chunk *chunk = &decoder->chunk;
	const byte_vec *extras = &chunk->streams[CHUNK_EXTRAS];

	pad(&chunk->streams[CHUNK_TOKENS], 16 * sizeof(uint32_t));
	pad(&chunk->streams[CHUNK_TAILS], SLICE + 1);
	decoder->clock = clock;
	decoder->ticks = chunk->start_ticks;
	decoder->line = clock_line_at(clock, decoder->ticks);
	decoder->position = 0;
	decoder->tail = 0;
	decoder->extras = cursor_of(extras->items, extras->count);
	find_next_extra(decoder, 0);
	decoder->failed = !tokens_are_below(chunk, arc_count + (uint64_t)TOKEN_FIRST_ARC);
	return !decoder->failed;
}

/*
 * Decodes events up to the first that is out of the ordinary: how many. As in the encoder, nothing
 * branches on whether an event enters or exits, or on the width of its delta.
 */
static inline __attribute__((always_inline)) size_t
decode_plain_events(struct decoder *decoder, u32_vec *stack, size_t count, size_t token_size)
{
	const byte_vec *streams = decoder->chunk.streams;
	const uint8_t *tokens = streams[CHUNK_TOKENS].items + decoder->position * token_size;
	const uint8_t *heads = streams[CHUNK_HEADS].items + decoder->position;
	const uint8_t *tail = streams[CHUNK_TAILS].items + decoder->tail;
	struct event *events = decoder->events.items + decoder->events.count;
	const struct clock_line line = decoder->line;
	uint64_t ticks = decoder->ticks;
	uint32_t *bottom = stack->items;
	uint32_t *top = bottom + stack->count;
	size_t i;

	for (i = 0; i < count && top > bottom; i++) {
		uint32_t token = token_at(tokens, token_size, i);
		uint32_t head = heads[i];
		uint32_t wide_mask = -(uint32_t)(head >= HEAD_WIDE);
		uint32_t wide = (head - HEAD_WIDE) << 8 | *tail;
		uint64_t next_ticks = ticks + (head ^ ((head ^ wide) & wide_mask));

		if (UNLIKELY(head == HEAD_LONG || token == TOKEN_NOTE ||
			     next_ticks > line.last_ticks))
			break;
		ptrdiff_t exit_mask = -(ptrdiff_t)(token == TOKEN_CLOSE);

		*top = token - TOKEN_FIRST_ARC;
		events[i] = (struct event){ .time = clock_line_ns(&line, next_ticks),
					    .arc = top[exit_mask],
					    .kind = EVENT_EXIT & exit_mask };
		top += exit_mask | 1;
		tail += wide_mask & 1;
		ticks = next_ticks;
	}
	decoder->ticks = ticks;
	decoder->tail = (size_t)(tail - streams[CHUNK_TAILS].items);
	decoder->position += (uint32_t)i;
	decoder->events.count += i;
	stack->count = (size_t)(top - bottom);
	return i;
}

static bool take_time(struct decoder *decoder, struct event *event)
{
	const byte_vec *tails = &decoder->chunk.streams[CHUNK_TAILS];
	struct cursor in = cursor_of(tails->items + decoder->tail, tails->count - decoder->tail);
	uint64_t delta = decoder->chunk.streams[CHUNK_HEADS].items[decoder->position];

	if (delta == HEAD_LONG)
		delta = cursor_uleb(&in);
	else if (delta >= HEAD_WIDE)
		delta = (delta - HEAD_WIDE) << 8 | cursor_fixed(&in, 1);
	decoder->tail = tails->count - cursor_left(&in);
	if (in.failed || __builtin_add_overflow(decoder->ticks, delta, &decoder->ticks))
		return false;
	if (decoder->ticks > decoder->line.last_ticks)
		decoder->line = clock_line_at(decoder->clock, decoder->ticks);
	event->time = clock_line_ns(&decoder->line, decoder->ticks);
	return true;
}

/* An extra may refine an event's kind, but not its shape. A kind not known here refines nothing. */
static bool take_extra(struct decoder *decoder, struct event *event)
{
	uint64_t word = cursor_uleb(&decoder->extras);
	struct event refined = { .kind = word & (EXTRA_HAS_PAYLOAD - 1) };

	if ((event_opens(*event) && event_opens(refined)) ||
	    (event_closes(*event) && event_closes(refined)))
		event->kind = refined.kind;
	if (word & EXTRA_HAS_PAYLOAD) {
		uint64_t size = cursor_uleb(&decoder->extras);

		VEC_PUSH(&decoder->payloads,
			 { cursor_bytes(&decoder->extras, size), (size_t)size });
		event->payload = (uint32_t)decoder->payloads.count;
	}
	find_next_extra(decoder, decoder->position);
	return !decoder->extras.failed && decoder->next_extra > decoder->position;
}

static bool decode_any_event(struct decoder *decoder, u32_vec *stack)
{
	const struct chunk *chunk = &decoder->chunk;
	uint32_t token =
		token_at(chunk->streams[CHUNK_TOKENS].items, chunk->token_size, decoder->position);
	struct event event = { .kind = token == TOKEN_CLOSE ? EVENT_EXIT :
				       token == TOKEN_NOTE  ? EVENT_NOTE :
							      EVENT_ENTER };

	if (!take_time(decoder, &event) || (token == TOKEN_CLOSE && !stack->count) ||
	    (decoder->position == decoder->next_extra && !take_extra(decoder, &event)))
		return false;
	if (token == TOKEN_CLOSE)
		event.arc = VEC_POP(stack);
	else if (token != TOKEN_NOTE)
		event.arc = VEC_PUSH(stack, token - TOKEN_FIRST_ARC);
	VEC_PUSH(&decoder->events, event);
	decoder->position++;
	return true;
}

struct event_batch decoder_next(struct decoder *decoder, u32_vec *stack, uint64_t floor_ns)
{
	const struct chunk *chunk = &decoder->chunk;
	uint32_t end = MIN(chunk->events, decoder->position + SLICE);

	decoder->events.count = decoder->payloads.count = 0;
	VEC_RESERVE(&decoder->events, end - decoder->position);
	VEC_RESERVE(stack, stack->count + end - decoder->position);
	while (decoder->position < end && !decoder->failed) {
		size_t count = (size_t)MIN(end, decoder->next_extra) - decoder->position;

		if (chunk->token_size == 2)
			decode_plain_events(decoder, stack, count, 2);
		else
			decode_plain_events(decoder, stack, count, 4);
		decoder->failed = decoder->tail > chunk->streams[CHUNK_TAILS].count ||
				  (decoder->position < end && !decode_any_event(decoder, stack));
	}
	/* A growing trace gains clock points, which can move the same tick back a little. */
	for (size_t i = 0; i < decoder->events.count && decoder->events.items[i].time < floor_ns;
	     i++)
		decoder->events.items[i].time = floor_ns;
	return (struct event_batch){ decoder->events.items, decoder->events.count,
				     decoder->payloads.count ? decoder->payloads.items : NULL };
}

void decoder_free(struct decoder *decoder)
{
	chunk_free(&decoder->chunk);
	VEC_FREE(&decoder->events);
	VEC_FREE(&decoder->payloads);
	*decoder = (struct decoder){ 0 };
}
