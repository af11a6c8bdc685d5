/* The calls that were open in a thread when its hooks went in, as frames of its call stack. */
#pragma once

#include "utils/record/rebuild/process.h"

/* A frame of the native stack. */
struct open_frame {
	uint64_t pc, return_address;
	uint32_t sp, slot; /* the low halves */
	bool was_interrupted;
};

struct stopped_thread {
	struct ring_owner owner; /* as its ring will have it */
	size_t first_frame; /* the innermost */
	size_t frame_count;
	size_t first_module;
	size_t module_count;
};

struct stopped_threads {
	VEC(struct stopped_thread) threads;
	VEC(struct open_frame) frames;
	module_table modules;
};

void stopped_threads_append(struct stopped_threads *all, const struct stopped_threads *more);
void stopped_threads_free(struct stopped_threads *stopped);

/* False if the frame is of no traced call. Sets the load bias of its function's module. */
bool open_call_frame(struct namer *namer, const module_table *modules,
		     const struct open_frame *open, struct frame *frame, uint64_t *bias);
