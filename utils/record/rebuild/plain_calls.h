/* The quick part of call_stack.c, which is the recorder's hottest loop. */
#pragma once

#include "utils/record/rebuild/stack_state.h"

/*
 * Calls, tail calls and returns among frames whose exits are sure, which are nearly all, with the
 * state in registers. The top frame is such a one throughout. Gives the number of cells taken.
 */
size_t take_plain_calls(struct call_stack *stack, const struct ring_cell *cells, size_t count);

/* Whether the cell is the entry or exit that a message of values at `slot` is for. */
static inline bool is_event_of(struct ring_cell cell, uint32_t slot, bool is_result)
{
	return cell.slot == slot &&
	       (is_result ? cell.code == RING_EXIT || cell.code == WITH_CALL(RING_WATCHED_EXIT) :
			    cell.code == WITH_CALL(RING_ENTER));
}

/* A message of values, and the events in `stack->out` that it belongs to. */
struct value_mark {
	const struct ring_cell *message;
	size_t size; /* of its body */
	uint32_t first_event, end_event; /* the second only for a result */
};

/*
 * The same, where each event may follow a message with its values and no counters. It writes a mark
 * for each at `*marks`, which has room for half of `count`, and moves that on.
 */
size_t take_plain_calls_with_values(struct call_stack *stack, const struct ring_cell *cells,
				    size_t count, struct value_mark **marks);
