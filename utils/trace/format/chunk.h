/*
 * A chunk is a run of one task's events, as the stack at its start and four streams: tokens, the
 * heads and tails of the time deltas, and the extras that a few events have. This is its container;
 * encoder.h and decoder.h fill and empty the streams.
 */
#pragma once

#include "utils/base/bytes.h"
#include "utils/trace/event.h"
#include "utils/trace/format/block.h"
#include "utils/trace/format/format.h"

/*
 * An event's kind and payload as one word, which saves the hot loops the work of bit-fields. It is
 * 0 for a bare entry.
 */
#define EVENT_TAG_OFFSET (offsetof(struct event, arc) + sizeof(uint32_t))
_Static_assert(sizeof(struct event) == EVENT_TAG_OFFSET + sizeof(uint32_t), "the tag comes last");
#define BARE_EXIT_TAG event_tag(&(struct event){ .kind = EVENT_EXIT })

static inline uint32_t event_tag(const struct event *event)
{
	uint32_t tag;

	memcpy(&tag, (const char *)event + EVENT_TAG_OFFSET, sizeof(tag));
	return tag;
}

static inline void event_set_tag(struct event *event, uint32_t tag)
{
	memcpy((char *)event + EVENT_TAG_OFFSET, &tag, sizeof(tag));
}

/* Likewise for all but its time. */
static inline uint64_t event_word(const struct event *event)
{
	uint64_t word;

	memcpy(&word, (const char *)event + offsetof(struct event, arc), sizeof(word));
	return word;
}

static inline void event_set_word(struct event *event, uint64_t word)
{
	memcpy((char *)event + offsetof(struct event, arc), &word, sizeof(word));
}

/*
 * For a loop that stores events where another core has read the last ones. Without it each store
 * waits for its line, which doubles the loop's time if that core shares no cache with this one.
 */
static inline void prepare_to_store(const struct event *event)
{
#ifdef __x86_64__
	/* The builtin only reads, unless the whole build is for newer processors. */
	__asm__("prefetchw 1024(%0)" : : "r"(event));
#else
	__builtin_prefetch((const void *)((uintptr_t)event + (uintptr_t)KIB), 1);
#endif
}

/* The events that opened the frames now open, outermost first. */
typedef VEC(struct event) frame_stack;

enum chunk_stream {
	CHUNK_FRAMES,
	CHUNK_TOKENS,
	CHUNK_HEADS,
	CHUNK_TAILS,
	CHUNK_EXTRAS,
	CHUNK_STREAMS
};

struct chunk {
	uint64_t start_ticks; /* what the first delta counts from */
	uint32_t events;
	uint32_t token_size; /* 2 or 4 */
	uint32_t start_depth;
	uint32_t first_frame; /* the depth of the first frame stored */
	byte_vec streams[CHUNK_STREAMS];
};

void chunk_pack(const struct chunk *chunk, struct codec *codec, byte_vec *out);
/* Unpacks the first `stream_count` streams, reusing the chunk's buffers. False if it is damaged. */
bool chunk_unpack(struct chunk *chunk, struct codec *codec, const byte_vec *body,
		  size_t stream_count);
void chunk_free(struct chunk *chunk);

/* Stores the frames of `stack` from `first_frame` on. */
void chunk_put_frames(struct chunk *chunk, const frame_stack *stack, uint32_t first_frame);
/* Appends the frames stored to `stack`. False if they are damaged. */
bool chunk_take_frames(const struct chunk *chunk, size_t arc_count, frame_stack *stack);
