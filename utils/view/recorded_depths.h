/*
 * The depth that a frame has in the trace, for a consumer that gets only what the filter keeps.
 * Set `tap` as selection.before_filter, and walk by task.
 */
#pragma once

#include "utils/base/vec.h"
#include "utils/trace/walk.h"

struct opened_frame {
	uint64_t time;
	uint32_t arc;
	uint32_t depth;
};

struct recorded_depths {
	struct walk_filter tap;
	struct event_sink sink;
	struct event_sink *next;
	VEC(struct opened_frame) stack;
	/* The filter holds back only open frames, so it can give just these and those of `stack`.
	 */
	VEC(struct opened_frame) batch;
	size_t stack_taken, batch_taken;
};

void recorded_depths_init(struct recorded_depths *depths);
void recorded_depths_free(struct recorded_depths *depths);
/* Ask for opening events in their order. One that the filter made up gets `fallback`. */
uint32_t recorded_depth_of(struct recorded_depths *depths, struct event event, uint32_t fallback);
