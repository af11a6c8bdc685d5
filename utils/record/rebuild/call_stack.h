/*
 * Rebuilds one thread's nesting from entries and exits that each say where the return address is
 * kept. An exit belongs to the frame with exactly its slot. An entry shows that the frames at or
 * below its slot are gone, unless it is a tail call, which has its caller's return address too.
 * Since slots alone cannot tell a longjmp from a switch of fibers, frames that are passed over are
 * closed but parked, and open again if they turn out to be alive. The open frames are those of the
 * thread's own stack, and inside them those of the fiber that it runs.
 */
#pragma once

#include "utils/record/rebuild/stack_moves.h"

/* `inherited` is the stack that a child starts with, or NULL. Set the first four fields before. */
void call_stack_start(struct call_stack *stack, uint64_t time, const frame_vec *inherited);
void call_stack_free(struct call_stack *stack);

/*
 * Takes events until a cell is something else, has a site that is not in the cache, or awaits its
 * turn. Gives the number of cells taken.
 */
size_t call_stack_take(struct call_stack *stack, const struct ring_cell *cells, size_t count);

/* Makes these the open frames, which count as no calls. Those that it has already stay as they are.
 */
void call_stack_replace(struct call_stack *stack, uint64_t time, const frame_vec *frames);

/* libmcount makes both returns of vfork() itself. */
void call_stack_vfork_returned(struct call_stack *stack, uint64_t time);

/*
 * At an orderly end, the innermost calls whose returns cannot be seen are taken to be over: at
 * `time`, or at the last event if that is later. So are all of a thread that was being unwound.
 */
void call_stack_close_unseen(struct call_stack *stack, uint64_t time);

/* Whether the last event is the entry of a library call, which the next may still replace. */
bool call_stack_ends_in_library_call(const struct call_stack *stack);
/* Says that this entry has been passed on even so. */
void call_stack_let_library_call_go(struct call_stack *stack);
