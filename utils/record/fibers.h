/*
 * What a process's threads share for rebuilding their stacks: the stacks that the program set up
 * itself, and the frames that were left without returning and may yet run again, on any thread.
 * Addresses are the low 32 bits of the real ones.
 */
#pragma once

#include "utils/base/map.h"

enum frame_flag {
	FRAME_IS_LIBRARY_CALL = 1,
	FRAME_IS_INLINED = 2, /* a paired call whose body lies in the frame below */
	FRAME_AWAITS_PAIRED_EXIT = 4, /* besides its exit through a stub */
};

struct frame {
	uint32_t link; /* the code of its entry */
	uint32_t slot;
	uint32_t arc;
	uint8_t kind; /* an enum link_kind */
	uint8_t flags;
	uint16_t tail_calls; /* in the chain that leads to it */
};

typedef VEC(struct frame) frame_vec;

struct stack_range {
	uint32_t start;
	uint32_t size;
};

/* Zeroed to begin with. */
struct fibers {
	VEC(struct stack_range) ranges; /* sorted and disjoint */
	struct map parked; /* slot or range -> struct parked_run */
};

void fibers_free(struct fibers *fibers);

/* A stack for makecontext() or sigaltstack(). It replaces those that it overlaps. */
void fibers_add_range(struct fibers *fibers, uint32_t start, uint32_t size);
/* Names the range that holds the address; 0 for any other stack. */
uint64_t fibers_range_of(const struct fibers *fibers, uint32_t address);

/*
 * Keeps frames, outermost first, until one's slot is parked again. So stack sizes bound the memory.
 */
void fibers_park(struct fibers *fibers, const struct frame *frames, size_t count);
/* Takes the parked frames that lead down to the one with this slot and link. */
bool fibers_take_frame(struct fibers *fibers, uint32_t slot, uint32_t link, frame_vec *out);
/* Takes the frames parked in a range, if they lead down to `slot`. */
bool fibers_take_range(struct fibers *fibers, uint64_t range, uint32_t slot, frame_vec *out);

/* Stacks grow down. */
static inline bool is_above(uint32_t address, uint32_t other)
{
	return (int32_t)(address - other) > 0;
}
