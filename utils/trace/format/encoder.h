/* Gathers one task's events into chunks. This is the recorder's hottest loop after the drain. */
#pragma once

#include "utils/trace/format/chunk.h"

/* Zeroed to begin with. Its buffers grow with use, so a short task costs little. */
struct encoder {
	struct chunk chunk; /* its tokens are 4 bytes each until it is sealed */
	frame_stack stack;
	uint64_t ticks; /* of the latest event */
	uint32_t min_depth;
	uint32_t notes;
	uint32_t opens_without_call;
	uint32_t last_extra;
};

/* Adds as many of the batch's events from `first` on as `limit` leaves room for: how many. */
size_t encoder_add(struct encoder *encoder, const struct event_batch *batch, size_t first,
		   size_t limit);
bool encoder_is_full(const struct encoder *encoder, size_t limit);
/*
 * Appends the chunk to `out`, fills in what `entry` says of its contents, and starts the next. A
 * chunk with no events holds just the stack.
 */
void encoder_seal(struct encoder *encoder, struct codec *codec, byte_vec *out,
		  struct chunk_entry *entry);
/* Gives back the buffers of an empty chunk. */
void encoder_shrink(struct encoder *encoder);
void encoder_free(struct encoder *encoder);
