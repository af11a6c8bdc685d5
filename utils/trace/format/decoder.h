/* Turns an unpacked chunk back into events, a slice at a time so that they stay in the cache. */
#pragma once

#include "utils/trace/format/chunk.h"
#include "utils/trace/format/clock.h"

/* The decoder's stack of arcs rests on one NO_INDEX, which saves it a test for each exit. */
static inline size_t arc_stack_depth(const u32_vec *stack)
{
	return stack->count - 1;
}

/* Zeroed to begin with. */
struct decoder {
	struct chunk chunk;
	const clock_points *clock;
	struct clock_line line;
	uint32_t arc_count;
	uint64_t ticks;
	uint32_t position; /* of the next event */
	size_t tail; /* how much of the tails is used */
	struct cursor extras;
	uint64_t next_extra; /* the position that it belongs to */
	bool failed;
	struct event *out; /* where the next event goes */
	VEC(struct event) events;
	VEC(struct payload) payloads;
};

/* Call it once decoder->chunk is unpacked. */
void decoder_start(struct decoder *decoder, const clock_points *clock, size_t arc_count);
/*
 * The next events, with `stack` brought up to date and no time before `floor_ns`. There are none
 * when the chunk is used up, or proves malformed and sets decoder->failed. `lent` is as in
 * struct event_cursor.
 */
struct event_batch decoder_next(struct decoder *decoder, u32_vec *stack, uint64_t floor_ns,
				struct event *lent);
/* Leaves it zeroed. */
void decoder_free(struct decoder *decoder);
