#include "utils/trace/format/decoder.h"

#include <endian.h>

#include "utils/trace/source.h"

#define SLICE LENT_EVENTS
#define NO_EXTRA UINT64_MAX

static inline uint32_t token_at(const uint8_t *tokens, size_t token_size, size_t index)
{
	return token_size == 2 ? le16toh(((const uint16_t *)tokens)[index]) :
				 le32toh(((const uint32_t *)tokens)[index]);
}

static void find_next_extra(struct decoder *decoder, uint64_t previous)
{
	decoder->next_extra = cursor_left(&decoder->extras) ?
				      previous + (uint32_t)cursor_uleb(&decoder->extras) :
				      NO_EXTRA;
}

void decoder_start(struct decoder *decoder, const clock_points *clock, size_t arc_count)
{
	byte_vec *tails = &decoder->chunk.streams[CHUNK_TAILS];
	const byte_vec *extras = &decoder->chunk.streams[CHUNK_EXTRAS];

	/* Zeroes after the end let a slice run over it, and be checked afterwards. */
	VEC_RESIZE(tails, tails->count + SLICE);
	tails->count -= SLICE;
	decoder->clock = clock;
	decoder->arc_count = (uint32_t)MIN(arc_count, UINT32_MAX - TOKEN_FIRST_ARC);
	decoder->ticks = decoder->chunk.start_ticks;
	decoder->line = clock_line_at(clock, decoder->ticks);
	decoder->position = 0;
	decoder->tail = 0;
	decoder->extras = cursor_of(extras->items, extras->count);
	find_next_extra(decoder, 0);
}

/*
 * Decodes events up to the first that is out of the ordinary. As in the encoder, nothing branches
 * on whether an event enters or exits.
 */
static inline __attribute__((always_inline)) void
decode_plain_events(struct decoder *decoder, u32_vec *stack, size_t count, size_t token_size)
{
	const byte_vec *streams = decoder->chunk.streams;
	const uint8_t *tokens = streams[CHUNK_TOKENS].items + decoder->position * token_size;
	const uint8_t *heads = streams[CHUNK_HEADS].items + decoder->position;
	struct event *event = decoder->out;
	const struct clock_line line = decoder->line;
	const uint32_t arc_count = decoder->arc_count;
	uint64_t elapsed = decoder->ticks - line.ticks;
	uint32_t *top = stack->items + stack->count;
	size_t i;

	/* With room for that many short deltas, only wider ones need look for the line's end. */
	if (line.last_ticks - decoder->ticks < count * HEAD_WIDE)
		return;
	const uint64_t elapsed_limit = line.last_ticks - line.ticks - count * HEAD_WIDE;

	for (i = 0; i < count; i++, event++) {
		uint32_t token = token_at(tokens, token_size, i);
		ptrdiff_t exit_mask = -(ptrdiff_t)(token == TOKEN_CLOSE);
		uint64_t delta = heads[i];

		*top = token - TOKEN_FIRST_ARC;
		uint32_t arc = top[exit_mask];

		/* This also catches a note, and the stack's floor. */
		if (UNLIKELY(arc >= arc_count))
			break;
		if (UNLIKELY(delta >= HEAD_WIDE)) {
			delta = (delta - HEAD_WIDE) << 8 |
				streams[CHUNK_TAILS].items[decoder->tail];
			if (delta >= WIDE_DELTA_LIMIT || elapsed + delta > elapsed_limit)
				break;
			decoder->tail++;
		}
		elapsed += delta;
		prepare_to_store(event);
		event->time = clock_line_ns(&line, line.ticks + elapsed);
		event_set_word(event, event_word(&(struct event){ .arc = arc }) |
					      (event_word(&(struct event){ .kind = EVENT_EXIT }) &
					       (uint64_t)exit_mask));
		top += exit_mask | 1;
	}
	decoder->ticks = line.ticks + elapsed;
	decoder->position += (uint32_t)i;
	decoder->out = event;
	stack->count = (size_t)(top - stack->items);
}

static __attribute__((noinline)) void decode_narrow(struct decoder *decoder, u32_vec *stack,
						    size_t count)
{
	decode_plain_events(decoder, stack, count, 2);
}

static __attribute__((noinline)) void decode_wide(struct decoder *decoder, u32_vec *stack,
						  size_t count)
{
	decode_plain_events(decoder, stack, count, 4);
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
	    (event_closes(*event) && event_closes(refined) && refined.kind < EVENT_SAMPLED))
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

	if (!take_time(decoder, &event) || (token == TOKEN_CLOSE && !arc_stack_depth(stack)) ||
	    token >= decoder->arc_count + TOKEN_FIRST_ARC ||
	    (decoder->position == decoder->next_extra && !take_extra(decoder, &event)))
		return false;
	if (token == TOKEN_CLOSE)
		event.arc = VEC_POP(stack);
	else if (token != TOKEN_NOTE)
		event.arc = VEC_PUSH(stack, token - TOKEN_FIRST_ARC);
	*decoder->out++ = event;
	decoder->position++;
	return true;
}

struct event_batch decoder_next(struct decoder *decoder, u32_vec *stack, uint64_t floor_ns,
				struct event *lent)
{
	const struct chunk *chunk = &decoder->chunk;
	uint32_t end = MIN(chunk->events, decoder->position + SLICE);

	VEC_RESERVE(&decoder->events, end - decoder->position);
	struct event *events = lent && decoder->next_extra >= end ? lent : decoder->events.items;

	decoder->out = events;
	decoder->payloads.count = 0;
	VEC_RESERVE(stack, stack->count + end - decoder->position);
	while (decoder->position < end && !decoder->failed) {
		size_t count = (size_t)MIN(end, decoder->next_extra) - decoder->position;

		(chunk->token_size == 2 ? decode_narrow : decode_wide)(decoder, stack, count);
		decoder->failed = decoder->tail > chunk->streams[CHUNK_TAILS].count ||
				  (decoder->position < end && !decode_any_event(decoder, stack));
	}
	/* A growing trace gains clock points, which can move the same tick back a little. */
	for (struct event *event = events; event < decoder->out && event->time < floor_ns; event++)
		event->time = floor_ns;
	return (struct event_batch){ events, (size_t)(decoder->out - events),
				     decoder->payloads.count ? decoder->payloads.items : NULL };
}

void decoder_free(struct decoder *decoder)
{
	chunk_free(&decoder->chunk);
	VEC_FREE(&decoder->events);
	VEC_FREE(&decoder->payloads);
	*decoder = (struct decoder){ 0 };
}
