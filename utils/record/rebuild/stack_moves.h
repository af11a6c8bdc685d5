/* The part of call_stack.c that follows the stack pointer: which frames it leaves, and resumes. */
#pragma once

#include "utils/record/rebuild/stack_state.h"

/* Bounds the work of one event. */
#define CALLER_SEARCH_LIMIT 64

static inline void emit(struct call_stack *stack, uint64_t time, uint32_t arc, enum event_kind kind)
{
	stack->time = MAX(stack->time, time);
	VEC_PUSH(&stack->out->events, { .time = stack->time, .arc = arc, .kind = kind });
}

static inline void push(struct call_stack *stack, uint64_t time, struct frame frame)
{
	VEC_PUSH(&stack->frames, frame);
	emit(stack, time, frame.arc, EVENT_ENTER);
	stack->calls++;
}

static inline void pop(struct call_stack *stack, uint64_t time, enum event_kind kind)
{
	emit(stack, time, VEC_POP(&stack->frames).arc, kind);
}

static inline void pop_chain(struct call_stack *stack, uint64_t time, enum event_kind kind)
{
	while (top_of(stack)->kind == FRAME_TAIL_CALL)
		pop(stack, time, kind);
	if (stack->frames.count > 1)
		pop(stack, time, kind);
}

/* Opens the frames from `first` on, which the caller has appended. */
static inline void reopen(struct call_stack *stack, uint64_t time, size_t first,
			  enum event_kind kind)
{
	for (size_t i = first; i < stack->frames.count; i++)
		emit(stack, time, stack->frames.items[i].arc, kind);
}

/*
 * Whether the cell may resume a fiber, which other threads may have run until then, and is no
 * earlier than `turn_end`. Their cells have to be taken up to that time.
 */
bool call_stack_awaits_turn(const struct call_stack *stack, struct ring_cell cell);

/* RING_SWITCHED. */
void call_stack_switched(struct call_stack *stack, uint64_t time);
/* RING_JUMPED. */
void call_stack_jumped(struct call_stack *stack, uint64_t time, uint32_t stack_pointer);

/* Closes the innermost frames that may have returned unseen, but leaves `count`. */
void frames_close_unseen(struct call_stack *stack, uint64_t time, size_t count);
/* The announced or guessed stack that holds the slot; 0 for any other. */
uint64_t frames_range_of(const struct call_stack *stack, uint32_t slot);
/* Closes all but `count` frames. An unseen return is put midway between the events around it. */
void frames_cut(struct call_stack *stack, uint64_t time, size_t count, enum event_kind kind);
/* One fiber that switches to another does not call it. */
void frames_leave_fiber(struct call_stack *stack, uint64_t time);
/* The top frame has left by way of a slot that no call has: it has switched to a new fiber. */
void frames_start_fiber(struct call_stack *stack, uint64_t time, uint32_t slot);
/* Leaves on the stack just the frames that can enclose a new one at `slot`. */
void frames_settle(struct call_stack *stack, uint64_t time, uint32_t slot, enum event_kind kind);
/* The number of frames up to the innermost that has `slot`, or 0 if none of `limit` has. */
size_t frames_count_through(const struct call_stack *stack, uint32_t slot, size_t limit);
/* Makes the open or parked frame with this slot and, unless 0, return address the top one. */
bool frames_go_to(struct call_stack *stack, uint64_t time, uint32_t slot, uint32_t return_address);
