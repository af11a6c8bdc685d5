#include "utils/trace/format/chunk.h"

void chunk_pack(const struct chunk *chunk, struct codec *codec, byte_vec *out)
{
	bytes_put_uleb(out, chunk->start_ticks);
	bytes_put_uleb(out, chunk->events);
	bytes_put_uleb(out, chunk->token_size);
	bytes_put_uleb(out, chunk->start_depth);
	bytes_put_uleb(out, chunk->first_frame);
	for (size_t i = 0; i < CHUNK_STREAMS; i++) {
		bool is_time = i == CHUNK_HEADS || i == CHUNK_TAILS;

		stream_put(out, codec,
			   is_time	     ? STREAM_SKEWED :
			   i == CHUNK_EXTRAS ? STREAM_EITHER :
					       STREAM_REPEATS,
			   chunk->streams[i].items, chunk->streams[i].count);
	}
}

bool chunk_unpack(struct chunk *chunk, struct codec *codec, const byte_vec *body,
		  size_t stream_count)
{
	struct cursor in = cursor_of(body->items, body->count);

	chunk->start_ticks = cursor_uleb(&in);
	uint64_t events = cursor_uleb(&in);
	uint64_t token_size = cursor_uleb(&in);
	uint64_t start_depth = cursor_uleb(&in);
	uint64_t first_frame = cursor_uleb(&in);

	if (events > CHUNK_EVENT_LIMIT || (token_size != 2 && token_size != 4) ||
	    start_depth > INT32_MAX || first_frame > start_depth)
		return false;
	chunk->events = (uint32_t)events;
	chunk->token_size = (uint32_t)token_size;
	chunk->start_depth = (uint32_t)start_depth;
	chunk->first_frame = (uint32_t)first_frame;
	for (size_t i = 0; i < stream_count; i++) {
		if (!stream_take(&in, codec, &chunk->streams[i]))
			return false;
	}
	return stream_count < CHUNK_STREAMS ||
	       (chunk->streams[CHUNK_TOKENS].count == events * token_size &&
		chunk->streams[CHUNK_HEADS].count == events);
}

void chunk_free(struct chunk *chunk)
{
	for (size_t i = 0; i < CHUNK_STREAMS; i++)
		VEC_FREE(&chunk->streams[i]);
}

void chunk_put_frames(struct chunk *chunk, const frame_stack *stack, uint32_t first_frame)
{
	byte_vec *out = &chunk->streams[CHUNK_FRAMES];
	uint64_t ticks = 0;

	chunk->start_depth = (uint32_t)stack->count;
	chunk->first_frame = first_frame;
	out->count = 0;
	for (size_t depth = first_frame; depth < stack->count; depth++) {
		struct event frame = stack->items[depth];

		bytes_put_uleb(out, (uint64_t)frame.arc << 2 | frame.kind);
		bytes_put_uleb(out, frame.time - ticks);
		ticks = frame.time;
	}
}

bool chunk_take_frames(const struct chunk *chunk, size_t arc_count, frame_stack *stack)
{
	const byte_vec *frames = &chunk->streams[CHUNK_FRAMES];
	struct cursor in = cursor_of(frames->items, frames->count);
	uint64_t ticks = 0;

	for (uint32_t depth = chunk->first_frame; depth < chunk->start_depth; depth++) {
		uint64_t word = cursor_uleb(&in);

		ticks += cursor_uleb(&in);
		struct event frame = { .time = ticks,
				       .arc = (uint32_t)(word >> 2),
				       .kind = word & 3 };

		if (in.failed || word >> 2 >= arc_count || !event_opens(frame))
			return false;
		VEC_PUSH(stack, frame);
	}
	return true;
}
