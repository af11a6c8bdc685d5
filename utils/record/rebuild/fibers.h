/*
 * What a process's threads share for rebuilding their stacks: the stacks that the program set up
 * itself, and the frames that were left without returning and may yet run again, on any thread.
 * Addresses are the low 32 bits of the real ones.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/record/rebuild/frame.h"

struct stack_range {
	uint32_t start;
	uint32_t size;
};

/* Zeroed to begin with. */
struct fibers {
	VEC(struct stack_range) ranges; /* sorted and disjoint */
	struct map parked; /* slot, range or page -> struct parked_run */
};

void fibers_free(struct fibers *fibers);

/* A stack for makecontext() or sigaltstack(). It replaces those that it overlaps. */
void fibers_add_range(struct fibers *fibers, uint32_t start, uint32_t size);
/* Names the range that holds the address; 0 for any other stack. */
uint64_t fibers_range_of(const struct fibers *fibers, uint32_t address);

/* Names a stack that the program did not announce, by the highest slot seen in it. */
static inline uint64_t guessed_range(uint32_t top)
{
	return map_pair(2, top);
}

static inline bool range_is_guessed(uint64_t range)
{
	return range == guessed_range((uint32_t)range);
}

/*
 * Keeps frames, outermost first, until their range or one's slot is parked again. So stack sizes
 * bound the memory. `range` holds them all, or is 0.
 */
void fibers_park(struct fibers *fibers, uint64_t range, const struct frame *frames, size_t count);
void fibers_forget(struct fibers *fibers, uint64_t range);
/*
 * Takes the parked frames that lead down to the one with this slot and, unless 0, return address.
 * Gives their range, which is guessed if they had none, or 0 if there is no such frame.
 */
uint64_t fibers_take_frame(struct fibers *fibers, uint32_t slot, uint32_t return_address,
			   frame_vec *out);
/* Takes the frames parked in a range, if they lead down to `slot`. */
bool fibers_take_range(struct fibers *fibers, uint64_t range, uint32_t slot, frame_vec *out);
/* The guessed range whose parked frames lead down to about `slot`, or 0. */
uint64_t fibers_range_parked_near(const struct fibers *fibers, uint32_t slot);
