/*
 * Rebuilds one thread's nesting from entries and exits that each say where the return address is
 * kept. An exit belongs to the frame with exactly its slot. An entry shows that the frames at or
 * below its slot are gone, unless it is a tail call, which has its caller's return address too.
 * Since slots alone cannot tell a longjmp from a switch of fibers, frames that are passed over are
 * closed but parked, and open again if they turn out to be alive. The open frames are those of the
 * thread's own stack, and inside them those of the fiber that it runs.
 */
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

/* `inherited` is the stack that a child starts with, or NULL. Set the first four fields before. */
void call_stack_start(struct call_stack *stack, uint64_t time, const frame_vec *inherited);
void call_stack_free(struct call_stack *stack);

/*
 * Takes events until a cell is something else, has a site that is not in the cache, or awaits its
 * turn. Gives the number of cells taken.
 */
size_t call_stack_take(struct call_stack *stack, const struct ring_cell *cells, size_t count);

/*
 * Whether the cell may resume a fiber, which other threads may have run until then, and is no
 * earlier than `turn_end`. Their cells have to be taken up to that time.
 */
bool call_stack_awaits_turn(const struct call_stack *stack, struct ring_cell cell);

/* RING_SWITCHED. */
void call_stack_switched(struct call_stack *stack, uint64_t time);
/* RING_JUMPED. */
void call_stack_jumped(struct call_stack *stack, uint64_t time, uint32_t stack_pointer);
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
