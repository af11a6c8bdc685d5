/*
 * Rebuilds one thread's nesting from entries and exits that each say where the return address is
 * kept. An exit belongs to the frame with exactly its slot. An entry shows that the frames at or
 * below its slot are gone. Since slots alone cannot tell a longjmp from a switch of fibers, frames
 * that are passed over are closed but parked, and open again if they turn out to be alive.
 */
#pragma once

#include "utils/base/ring.h"
#include "utils/record/fibers.h"
#include "utils/trace/catalog.h"
#include "utils/trace/event_buffer.h"

/* What the recorder knows of a link: the last fields of each frame that it opens. */
struct link_meaning {
	uint32_t arc;
	uint8_t kind; /* LINK_NONE until it is defined */
	uint8_t flags;
	uint16_t tail_calls; /* 0 */
};

/* A process's links. They are numbered from two starting points, so each has an array. */
struct link_table {
	VEC(struct link_meaning) halves[2];
};

static inline struct link_meaning link_table_find(const struct link_table *table, uint32_t code)
{
	uint32_t number = code / RING_CODE_UNIT, half = number >= STUB_COUNT;

	number -= half * STUB_COUNT;
	return number < table->halves[half].count ? table->halves[half].items[number] :
						    (struct link_meaning){ 0 };
}

struct call_stack {
	struct catalog *catalog;
	struct fibers *fibers;
	struct event_buffer *out; /* where the events go; the caller empties it */
	frame_vec frames; /* the first is no call, so that there is always a top */
	uint64_t time; /* of the last event */
	uint64_t calls;
	uint64_t late_call; /* `calls` and the depth at call_stack_let_library_call_go() */
	size_t late_depth;
	bool estimates_all; /* -e: no return is seen */
	bool has_switched; /* the next event may be on another stack */
};

/* `inherited` is the stack that a child starts with, or NULL. Set the first three fields before. */
void call_stack_start(struct call_stack *stack, uint64_t time, const frame_vec *inherited);
void call_stack_free(struct call_stack *stack);

/*
 * Takes entries and exits until a cell is something else, has an unknown link, or is the exit of
 * no known frame. Gives the number taken.
 */
size_t call_stack_take(struct call_stack *stack, const struct link_table *links,
		       const struct ring_cell *cells, size_t count);

/* The messages of the same names in utils/base/ring.h. */
void call_stack_unwound(struct call_stack *stack, uint64_t time);
void call_stack_released(struct call_stack *stack, uint32_t slot);
void call_stack_jumped(struct call_stack *stack, uint64_t time, uint32_t stack_pointer);
/* libmcount reports both returns of vfork(). True if its stub will report this one too. */
bool call_stack_vfork_returned(struct call_stack *stack, uint64_t time);

/* At an orderly end, the innermost calls whose returns cannot be seen are taken to be over: at
 * `time`, or at the last event if that is later. */
void call_stack_close_estimated(struct call_stack *stack, uint64_t time);

/* Whether the last event is the entry of a library call, which the next may still replace. */
bool call_stack_ends_in_library_call(const struct call_stack *stack);
/* Says that this entry has been passed on even so. */
void call_stack_let_library_call_go(struct call_stack *stack);
