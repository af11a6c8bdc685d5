#include "utils/record/rebuild/stack_moves.h"

/* Of two stacks that the program did not announce, farther apart than this. */
#define LARGEST_STACK (64 * MIB)
/* An exit of no known frame that is this little below the top one is on the same stack. */
#define SMALL_FRAME (4 * KIB)
/* Bounds the work of one event. */
#define FOREIGN_FRAME_LIMIT 4096

void frames_close_unseen(struct call_stack *stack, uint64_t time, size_t count)
{
	for (bool ends_caller = false;
	     stack->frames.count > count &&
	     (ends_caller || (top_of(stack)->flags & FRAME_MAY_END_UNSEEN));) {
		bool is_prompt = ends_caller || (top_of(stack)->flags & FRAME_ENDS_PROMPTLY);

		ends_caller = top_of(stack)->kind == FRAME_TAIL_CALL;
		pop(stack, is_prompt ? stack->time : time, EVENT_EXIT_ESTIMATED);
	}
}

uint64_t frames_range_of(const struct call_stack *stack, uint32_t slot)
{
	return fibers_range_of(stack->fibers, slot) ?:
		       stack->guessed_top - slot < stack->guessed_size ?
		       guessed_range(stack->guessed_top) :
		       0;
}

/* Parks the closed frames up to `end`, those of each stack apart. */
static void park(struct call_stack *stack, size_t end)
{
	const struct frame *frames = stack->frames.items;

	for (size_t first = stack->frames.count, next; first < end; first = next) {
		uint64_t range = frames_range_of(stack, frames[first].slot);

		for (next = first + 1;
		     next < end && frames_range_of(stack, frames[next].slot) == range;)
			next++;
		/* A guess may have taken in the stack of another fiber, which this one started. */
		if (range_is_guessed(range) && first > 1 &&
		    frames_range_of(stack, frames[first - 1].slot) == range)
			range = 0;
		fibers_park(stack->fibers, range, frames + first, next - first);
	}
}

void frames_cut(struct call_stack *stack, uint64_t time, size_t count, enum event_kind kind)
{
	size_t end = stack->frames.count;
	bool may_resume = stack->has_switched;

	frames_close_unseen(stack, stack->time + (MAX(time, stack->time) - stack->time) / 2, count);
	bool passes_open_frames = stack->frames.count > count;

	while (stack->frames.count > count) {
		may_resume |= frame_has_sure_exit(top_of(stack)) && !stack->is_unwinding;
		pop(stack, time, may_resume && !stack->is_unwinding ? kind : EVENT_UNWIND);
	}
	stack->is_unwinding &= !passes_open_frames;
	if (may_resume)
		park(stack, end);
}

static bool shares_stack(const struct call_stack *stack, const struct frame *frame, uint32_t slot,
			 uint64_t range)
{
	return frames_range_of(stack, frame->slot) == range &&
	       (range || frame->slot - slot + (uint32_t)LARGEST_STACK < 2 * LARGEST_STACK);
}

/*
 * How many frames can be alive when `slot` is free for a new one. Sets `is_new_stack` if none is on
 * the slot's stack.
 */
static size_t count_alive(const struct call_stack *stack, uint32_t slot, bool *is_new_stack)
{
	uint64_t range = frames_range_of(stack, slot);
	size_t alive = stack->frames.count, foreign = 0;

	*is_new_stack = false;
	for (size_t count = alive; count > 1 && foreign < FOREIGN_FRAME_LIMIT; count--) {
		const struct frame *frame = &stack->frames.items[count - 1];

		if (!shares_stack(stack, frame, slot, range))
			foreign++;
		else if (is_above(frame->slot, slot))
			return count;
		else
			alive = count - 1;
	}
	*is_new_stack = alive == stack->frames.count;
	return alive;
}

void frames_leave_fiber(struct call_stack *stack, uint64_t time)
{
	uint64_t range = frames_range_of(stack, top_of(stack)->slot);
	size_t count = stack->frames.count;

	if (!range)
		return;
	while (count > 1 && frames_range_of(stack, stack->frames.items[count - 1].slot) == range)
		count--;
	stack->has_switched = true;
	frames_cut(stack, time, count, EVENT_SUSPEND);
}

/* An unannounced stack is taken to reach down to the next frame of the thread's own. */
static void move_to(struct call_stack *stack, uint64_t time, uint64_t range)
{
	frames_leave_fiber(stack, time);
	if (!range_is_guessed(range))
		return;
	stack->guessed_top = (uint32_t)range;
	stack->guessed_size = LARGEST_STACK;
	for (size_t i = 1; i < MIN(stack->frames.count, FOREIGN_FRAME_LIMIT); i++)
		stack->guessed_size =
			MIN(stack->guessed_size, stack->guessed_top - stack->frames.items[i].slot);
}

static bool is_near_top(const struct call_stack *stack, uint32_t slot)
{
	return stack->frames.count > 1 && top_of(stack)->slot - slot < SMALL_FRAME;
}

void frames_start_fiber(struct call_stack *stack, uint64_t time, uint32_t slot)
{
	if (!frame_has_sure_exit(top_of(stack)) || is_near_top(stack, slot))
		return;
	move_to(stack, time, fibers_range_of(stack->fibers, slot) ?: guessed_range(slot));
	fibers_forget(stack->fibers, guessed_range(slot));
}

/* The range of an unannounced fiber that a call at `slot` shows to have resumed, or 0. */
static uint64_t range_resumed_at(const struct call_stack *stack, uint32_t slot)
{
	uint64_t range = fibers_range_parked_near(stack->fibers, slot);
	bool top_is_nearer = top_of(stack)->slot - slot <= (uint32_t)range - slot;

	return top_is_nearer || fibers_range_of(stack->fibers, slot) ? 0 : range;
}

/* A call is on a stack that has no open frame. That of a signal handler leaves no fiber. */
static void change_stack(struct call_stack *stack, uint64_t time, uint32_t slot, uint64_t range)
{
	bool is_announced = fibers_range_of(stack->fibers, slot) ||
			    fibers_range_of(stack->fibers, top_of(stack)->slot);

	if (stack->has_switched || !is_announced) {
		move_to(stack, time, range);
		/* With no frame left, the stack may well be the thread's own. */
		if (!range && stack->frames.count > 1)
			move_to(stack, time, guessed_range(slot));
	}
	size_t first = stack->frames.count;

	if (fibers_take_range(stack->fibers, range, slot, &stack->frames))
		reopen(stack, time, first, EVENT_RESUME);
}

void frames_settle(struct call_stack *stack, uint64_t time, uint32_t slot, enum event_kind kind)
{
	uint64_t resumed = range_resumed_at(stack, slot);
	bool is_new_stack;

	if (!stack->has_switched && !resumed && is_just_below(slot, top_of(stack)))
		return;
	size_t alive = count_alive(stack, slot, &is_new_stack);

	if (resumed || is_new_stack) {
		change_stack(stack, time, slot, resumed ?: frames_range_of(stack, slot));
		alive = count_alive(stack, slot, &is_new_stack);
	}
	frames_cut(stack, time, alive, kind);
	stack->has_switched = false;
}

size_t frames_count_through(const struct call_stack *stack, uint32_t slot, size_t limit)
{
	for (size_t count = stack->frames.count; count > 1 && limit; count--, limit--) {
		const struct frame *frame = &stack->frames.items[count - 1];

		if (frame->slot == slot && frame_has_slot(frame))
			return count;
	}
	return 0;
}

static bool resume_at(struct call_stack *stack, uint64_t time, uint32_t slot,
		      uint32_t return_address)
{
	AUTO_VEC frame_vec resumed = { 0 };
	uint64_t range = fibers_take_frame(stack->fibers, slot, return_address, &resumed);

	if (!range)
		return false;
	move_to(stack, time, range);
	size_t count = stack->frames.count;

	VEC_APPEND(&stack->frames, resumed.items, resumed.count);
	reopen(stack, time, count, EVENT_RESUME);
	return true;
}

bool frames_go_to(struct call_stack *stack, uint64_t time, uint32_t slot, uint32_t return_address)
{
	bool may_be_far =
		!return_address || stack->has_switched ||
		frames_range_of(stack, slot) != frames_range_of(stack, top_of(stack)->slot);
	size_t count =
		frames_count_through(stack, slot, may_be_far ? SIZE_MAX : CALLER_SEARCH_LIMIT);

	if (count &&
	    (!return_address || stack->frames.items[count - 1].return_address == return_address))
		frames_cut(stack, time, count, EVENT_SUSPEND);
	else if (!resume_at(stack, time, slot, return_address))
		return false;
	stack->has_switched = false;
	return true;
}

static bool may_resume_fiber(const struct call_stack *stack, struct ring_cell cell)
{
	bool is_new_stack;

	if (!stack->has_switched && is_near_top(stack, cell.slot))
		return false;
	if (cell.code == RING_EXIT || cell.code == WITH_CALL(RING_DEPARTURE))
		return !frames_count_through(stack, cell.slot, SIZE_MAX);
	count_alive(stack, cell.slot, &is_new_stack);
	return range_resumed_at(stack, cell.slot) ||
	       (is_new_stack && (stack->frames.count > 1 || stack->has_switched ||
				 frames_range_of(stack, cell.slot)));
}

bool call_stack_awaits_turn(const struct call_stack *stack, struct ring_cell cell)
{
	bool has_slot = cell.code % RING_CODE_UNIT <= RING_PAIRED_EXIT ||
			(cell.code == RING_JUMPED && cell.slot);

	return has_slot && cell.time >= stack->turn_end && stack->turn_end != UINT64_MAX &&
	       may_resume_fiber(stack, cell);
}

/* Another thread may take the fiber up before this one has a next event. */
void call_stack_switched(struct call_stack *stack, uint64_t time)
{
	const struct frame *top = top_of(stack);

	stack->has_switched = true;
	/* If swapcontext's exit is watched, that is the next event. */
	if (!(top->flags & FRAME_IS_LIBRARY_CALL) || !frame_has_sure_exit(top))
		frames_leave_fiber(stack, time);
}

void call_stack_jumped(struct call_stack *stack, uint64_t time, uint32_t stack_pointer)
{
	/* Some coroutine libraries switch stacks with longjmp. */
	stack->has_switched = true;
	stack->is_unwinding = !stack_pointer;
	if (stack_pointer)
		frames_settle(stack, time, stack_pointer - 1, EVENT_UNWIND);
}
