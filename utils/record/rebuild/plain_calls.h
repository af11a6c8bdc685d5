/* The quick part of call_stack.c, which is the recorder's hottest loop. */
#pragma once

#include "utils/record/rebuild/stack_state.h"

/*
 * Calls, tail calls and returns among frames whose exits are sure, which are nearly all, with the
 * state in registers. The top frame is such a one throughout. Gives the number of cells taken.
 */
size_t take_plain_calls(struct call_stack *stack, const struct ring_cell *cells, size_t count);
