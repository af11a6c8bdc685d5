/* The quick part of call_stack.c, which is the recorder's hottest loop, and what the two share. */
#pragma once

#include "utils/record/rebuild/call_stack.h"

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

/*
 * Calls, tail calls and returns among frames whose exits are sure, which are nearly all, with the
 * state in registers. The top frame is such a one throughout. Gives the number of cells taken.
 */
size_t take_plain_calls(struct call_stack *stack, const struct ring_cell *cells, size_t count);
