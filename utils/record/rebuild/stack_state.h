/* The state of call_stack.h, and what its three parts share. */
#pragma once

#include "utils/record/rebuild/fibers.h"
#include "utils/record/rebuild/site_cache.h"
#include "utils/trace/catalog.h"
#include "utils/trace/event_buffer.h"

/* Of an event or a message, with its body. */
static inline size_t cells_of(struct ring_cell cell)
{
	return 1 + cell.code / RING_CODE_UNIT;
}

struct call_stack {
	struct catalog *catalog;
	struct fibers *fibers;
	struct site_cache *sites;
	struct event_buffer *out; /* where the events go; the caller empties it */
	frame_vec frames; /* the first is no call, so that there is always a top */
	uint64_t time; /* of the last event */
	uint64_t calls;
	uint64_t late_call; /* `calls` and the depth at call_stack_let_library_call_go() */
	size_t late_depth;
	uint64_t turn_end; /* see call_stack_awaits_turn() */
	uint32_t guessed_top, guessed_size; /* of the last unannounced stack that it ran on */
	uint32_t jump_target; /* where the top frame has just departed for, or 0 */
	bool estimates_all; /* -e: no return is seen */
	bool has_switched; /* the next event may be on another stack */
	bool is_unwinding; /* so the frames that are next passed over are gone for good */
};

/* A step this far down is a call, not a move to another stack. */
#define LARGEST_ORDINARY_FRAME (256 * KIB)
/* A loop of tail calls would otherwise nest without end. */
#define TAIL_CHAIN_LIMIT 1024

static inline struct frame *top_of(const struct call_stack *stack)
{
	return &VEC_LAST(&stack->frames);
}

static inline bool is_just_below(uint32_t slot, const struct frame *frame)
{
	return frame->slot - slot - 1 < LARGEST_ORDINARY_FRAME;
}

/* The program may overwrite a cell at any time, so each field is read once. */
static inline struct ring_cell read_cell(const volatile struct ring_cell *cell)
{
	return (struct ring_cell){ cell->time, cell->code, cell->slot };
}

static inline struct ring_call read_call(const volatile struct ring_cell *cell)
{
	const volatile struct ring_call *body = (const volatile struct ring_call *)(cell + 1);

	return (struct ring_call){ body->site, body->return_address };
}
