#include "utils/record/rebuild/call_stack.h"

#include "utils/record/rebuild/plain_calls.h"

/* What a return by an indirect jump may have taken off the stack. */
#define POPPED_ADDRESS_SIZE 8
/* A paired hook gives the place of its own return address, which the function's callees share. */
#define PAIRED_SLOT_BIAS 8

static const struct arc *arc_of(const struct call_stack *stack, const struct frame *frame)
{
	return &stack->catalog->arcs.items[frame->arc];
}

static const struct function *function_of(const struct call_stack *stack, const struct frame *frame)
{
	return catalog_callee(stack->catalog, frame->arc);
}

/* The frame that began its chain of tail calls, of which a fiber may have resumed only a part. */
static const struct frame *head_of(const struct call_stack *stack, const struct frame *frame)
{
	return frame - MIN((size_t)frame->tail_calls, (size_t)(frame - stack->frames.items) - 1);
}

/* Whether a call from outside the frame's function shows, or even suggests, that it has ended. */
static bool is_left_for(const struct call_stack *stack, const struct frame *frame,
			const struct arc *call)
{
	/* What comes from another module is a callback or a signal handler. */
	return (frame->flags & FRAME_MAY_END_UNSEEN) &&
	       ((frame->flags & (FRAME_IS_LIBRARY_CALL | FRAME_ENDS_PROMPTLY)) ==
			(FRAME_IS_LIBRARY_CALL | FRAME_ENDS_PROMPTLY) ||
		(!(frame->flags & FRAME_WATCHES_TARGETS) &&
		 function_of(stack, frame)->module == call->caller_module));
}

/*
 * Where returns are not all seen, the return address may show a frame further out to be the caller.
 * Failing that, no call is put into a frame that may well be over.
 */
static void cut_to_caller(struct call_stack *stack, uint64_t time, const struct frame *callee)
{
	const struct arc *call = arc_of(stack, callee);
	size_t count = stack->frames.count;

	for (int i = 0; i < CALLER_SEARCH_LIMIT && count > 1; i++, count--) {
		const struct frame *frame = &stack->frames.items[count - 1];

		if (function_holds_call(function_of(stack, frame), call)) {
			while (count < stack->frames.count &&
			       (stack->frames.items[count].flags & FRAME_IS_INLINED))
				count++;
			frames_cut(stack, time, count, EVENT_UNWIND);
			return;
		}
		/* A frame that made a tail call ends as unseen as that does. */
		if (frame_has_sure_exit(frame) && (!i || frame[1].kind != FRAME_TAIL_CALL))
			break;
	}
	if (is_left_for(stack, top_of(stack), call))
		frames_cut(stack, time,
			   (size_t)(head_of(stack, top_of(stack)) - stack->frames.items),
			   EVENT_UNWIND);
}

bool call_stack_ends_in_library_call(const struct call_stack *stack)
{
	return (top_of(stack)->flags & FRAME_IS_LIBRARY_CALL) && stack->out->events.count &&
	       VEC_LAST(&stack->out->events).kind == EVENT_ENTER;
}

void call_stack_let_library_call_go(struct call_stack *stack)
{
	stack->late_call = stack->calls;
	stack->late_depth = stack->frames.count;
}

/* A C++ constructor or destructor is one function under two names, as in C1 and C2. */
static bool names_agree(const char *a, const char *b)
{
	size_t same = 0;

	while (a[same] && a[same] == b[same])
		same++;
	return a[same] == b[same] ||
	       (same && a[same] && b[same] && strchr("CD", a[same - 1]) && strchr("12", a[same]) &&
		strchr("12", b[same]) && !strcmp(a + same + 1, b + same + 1));
}

/* A call through the PLT into a hooked function is one call, which takes the function's name. */
static bool merge_with_library_call(struct call_stack *stack, const struct frame *callee)
{
	struct frame *top = top_of(stack);

	bool is_late = stack->late_call == stack->calls &&
		       stack->late_depth == stack->frames.count &&
		       (top->flags & FRAME_IS_LIBRARY_CALL);

	if (!(is_late || call_stack_ends_in_library_call(stack)) ||
	    !names_agree(function_of(stack, top)->name, function_of(stack, callee)->name))
		return false;
	struct arc arc = *arc_of(stack, top);

	if (callee->kind != FRAME_PAIRED && callee->return_address != top->return_address)
		return false;
	/* That is the next call from the same place, or one that the library hands on. */
	if ((callee->flags & FRAME_IS_LIBRARY_CALL) &&
	    arc.function == arc_of(stack, callee)->function)
		return false;
	if (is_late) {
		/* The call is counted already, so the function only carries it on. */
		emit(stack, stack->time, top->arc, EVENT_SUSPEND);
		emit(stack, stack->time, top->arc, EVENT_RESUME);
	}
	arc.function = arc_of(stack, callee)->function;
	if (callee->kind == FRAME_PAIRED && top->kind == FRAME_CALL)
		*top = *callee;
	else if (callee->kind != FRAME_PAIRED)
		top->flags = callee->flags;
	else
		top->flags = FRAME_MAY_END_UNSEEN;
	VEC_LAST(&stack->out->events).arc = top->arc = catalog_add_arc(stack->catalog, &arc);
	return true;
}

/*
 * A frame with the callee's slot and return address has jumped to it, or else has ended unseen and
 * the same place has made another call.
 */
static bool is_tail_call(const struct call_stack *stack, const struct known_call *callee,
			 uint32_t slot)
{
	size_t count = frames_count_through(stack, slot, CALLER_SEARCH_LIMIT);
	const struct frame *caller = &stack->frames.items[count - !!count];

	if (!count || caller->return_address != (uint32_t)callee->key.return_address ||
	    !(caller->flags & FRAME_MAKES_TAIL_CALLS))
		return false;
	uint32_t target = count == stack->frames.count ? stack->jump_target : 0;

	if (target && target == callee->function_address)
		return true;
	if (target && !(caller->flags & FRAME_WATCHES_TARGETS))
		return false;
	return !(caller->flags & (FRAME_MAY_END_UNSEEN | FRAME_IS_LIBRARY_CALL)) ||
	       arc_of(stack, head_of(stack, caller))->function !=
		       stack->catalog->arcs.items[callee->start.arc].function;
}

static void enter_by_tail_call(struct call_stack *stack, uint64_t time, struct known_call *known,
			       struct frame frame)
{
	frames_cut(stack, time, frames_count_through(stack, frame.slot, SIZE_MAX), EVENT_SUSPEND);
	stack->has_switched = false;
	if (known->tail_arc == NO_INDEX)
		known->tail_arc = catalog_add_arc(
			stack->catalog, &(struct arc){ .function = arc_of(stack, &frame)->function,
						       .caller_module = NO_INDEX,
						       .is_tail_call = true });
	if (top_of(stack)->tail_calls == TAIL_CHAIN_LIMIT)
		pop(stack, time, EVENT_EXIT);
	frame.arc = known->tail_arc;
	frame.kind = FRAME_TAIL_CALL;
	frame.tail_calls = top_of(stack)->tail_calls + 1;
	push(stack, time, frame);
}

/* An inlined body reports the return address of the function that holds it. */
static bool is_inlined_in_top(const struct call_stack *stack, const struct frame *frame)
{
	const struct frame *top = top_of(stack);

	if (top->kind != FRAME_PAIRED)
		return false;
	const struct arc *outer = arc_of(stack, top), *inner = arc_of(stack, frame);

	return outer->caller_module == inner->caller_module &&
	       outer->return_address == inner->return_address &&
	       (outer->function != inner->function || top->slot == frame->slot);
}

/* The function that has caught an exception goes on with only so many of its frames. */
static void leave_inlined_bodies(struct call_stack *stack, uint64_t time, size_t open_bodies)
{
	size_t holder = stack->frames.count - 1;

	while (holder && (stack->frames.items[holder].flags & FRAME_IS_INLINED))
		holder--;
	while (stack->frames.count > holder + open_bodies)
		pop(stack, time, EVENT_UNWIND);
}

static void enter(struct call_stack *stack, uint64_t time, struct known_call *known,
		  struct frame frame)
{
	if (frame.flags & FRAME_IS_SILENT) {
		/* A function may start to unwind by a tail call. */
		frames_settle(stack, time, frame.slot - !!(frame.flags & FRAME_UNWINDS),
			      EVENT_SUSPEND);
		if (known->start.open_bodies)
			leave_inlined_bodies(stack, time, known->start.open_bodies);
		stack->is_unwinding = false;
		return;
	}
	if (merge_with_library_call(stack, &frame))
		return;
	if (frame.kind == FRAME_CALL && is_tail_call(stack, known, frame.slot)) {
		enter_by_tail_call(stack, time, known, frame);
		return;
	}
	if (frame.kind == FRAME_PAIRED) {
		frames_settle(stack, time, frame.slot - 1, EVENT_SUSPEND);
		if (is_inlined_in_top(stack, &frame)) {
			frame.flags |= FRAME_IS_INLINED;
			frame.slot = top_of(stack)->slot;
			push(stack, time, frame);
			return;
		}
	}
	/* A callback looks just like a call after the return, such as that of main(). */
	if (stack->estimates_all && (top_of(stack)->flags & FRAME_IS_LIBRARY_CALL) &&
	    !(frame.flags & FRAME_IS_LIBRARY_CALL))
		frames_cut(stack, time, stack->frames.count - 1, EVENT_UNWIND);
	frames_settle(stack, time, frame.slot, EVENT_SUSPEND);
	if (!frame_has_sure_exit(top_of(stack)))
		cut_to_caller(stack, time, &frame);
	push(stack, time, frame);
}

static bool exit_at(struct call_stack *stack, uint64_t time, uint32_t slot, uint32_t return_address)
{
	if (!frames_go_to(stack, time, slot, return_address))
		return false;
	stack->is_unwinding = false;
	pop_chain(stack, time, EVENT_EXIT);
	return true;
}

/* Most are of no traced call, and an earlier call may have had the slot. */
static void exit_watched(struct call_stack *stack, uint64_t time, uint32_t slot,
			 uint32_t return_address)
{
	if (!exit_at(stack, time, slot, return_address ?: 1) && stack->has_switched &&
	    frames_range_of(stack, slot) != frames_range_of(stack, top_of(stack)->slot))
		frames_leave_fiber(stack, time);
}

/* A jump to a return address is a return. That is how Boost.Context's switch ends, for one. */
static void depart(struct call_stack *stack, uint64_t time, uint32_t slot, struct ring_call jump)
{
	uint32_t target = (uint32_t)jump.site;
	bool is_of_top = top_of(stack)->slot == slot && top_of(stack)->return_address != target;

	stack->jump_target = 0;
	if (target && !is_of_top &&
	    (exit_at(stack, time, slot - POPPED_ADDRESS_SIZE, target) ||
	     exit_at(stack, time, slot, target)))
		return;
	if (!frames_go_to(stack, time, slot, 0)) {
		frames_start_fiber(stack, time, slot);
		return;
	}
	top_of(stack)->flags |= FRAME_MAY_END_UNSEEN | FRAME_ENDS_PROMPTLY;
	stack->time = MAX(stack->time, time);
	stack->jump_target = target;
}

/* By function, since the hook may be tail-called and so has no slot to go by. */
static void exit_paired(struct call_stack *stack, uint64_t time, uint32_t slot, uint32_t arc)
{
	uint32_t function = stack->catalog->arcs.items[arc].function;

	if (stack->has_switched)
		frames_settle(stack, time, slot, EVENT_SUSPEND);
	for (size_t count = stack->frames.count; count > 1; count--) {
		const struct frame *frame = &stack->frames.items[count - 1];

		if (frame->kind == FRAME_CALL || arc_of(stack, frame)->function != function)
			continue;
		frames_cut(stack, time, count, EVENT_SUSPEND);
		pop_chain(stack, time, EVENT_EXIT);
		return;
	}
}

static bool take_call(struct call_stack *stack, struct ring_cell cell, struct ring_call call)
{
	struct known_call *known = site_cache_find(stack->sites, call);

	if (!known)
		return false;
	struct frame frame = { (uint32_t)call.return_address,
			       cell.slot,
			       known->start.arc,
			       FRAME_CALL,
			       known->start.flags,
			       0 };

	if (cell.code != WITH_CALL(RING_ENTER) && (frame.flags & FRAME_IS_SILENT))
		return true; /* it has no arc */
	if (cell.code == WITH_CALL(RING_PAIRED_EXIT)) {
		exit_paired(stack, cell.time, cell.slot, frame.arc);
		return true;
	}
	if (cell.code == WITH_CALL(RING_PAIRED_ENTER))
		frame = (struct frame){ frame.return_address,
					cell.slot + PAIRED_SLOT_BIAS,
					frame.arc,
					FRAME_PAIRED,
					0,
					0 };
	enter(stack, cell.time, known, frame);
	stack->is_unwinding |= frame.flags & FRAME_UNWINDS;
	return true;
}

/* Gives the number of cells taken. */
static size_t take_any(struct call_stack *stack, const struct ring_cell *cells, size_t count)
{
	struct ring_cell cell = read_cell(cells);

	if ((cell.code != RING_EXIT && count < 2) || call_stack_awaits_turn(stack, cell))
		return 0;
	switch (cell.code) {
	case RING_EXIT:
		/* Or it is of a frame from before a raw fork, or is a second return. */
		if (!exit_at(stack, cell.time, cell.slot, 0))
			frames_start_fiber(stack, cell.time, cell.slot);
		break;
	case WITH_CALL(RING_WATCHED_EXIT):
		exit_watched(stack, cell.time, cell.slot,
			     (uint32_t)read_call(cells).return_address);
		break;
	case WITH_CALL(RING_DEPARTURE):
		depart(stack, cell.time, cell.slot, read_call(cells));
		return 2;
	case WITH_CALL(RING_ENTER):
	case WITH_CALL(RING_PAIRED_ENTER):
	case WITH_CALL(RING_PAIRED_EXIT):
		if (!take_call(stack, cell, read_call(cells)))
			return 0;
		break;
	default:
		return 0;
	}
	stack->jump_target = 0;
	return cells_of(cell);
}

size_t call_stack_take(struct call_stack *stack, const struct ring_cell *cells, size_t count)
{
	for (size_t taken = 0, step;; taken += step) {
		if (!stack->has_switched && frame_has_sure_exit(top_of(stack)))
			taken += take_plain_calls(stack, cells + taken, count - taken);
		step = taken < count ? take_any(stack, cells + taken, count - taken) : 0;
		if (!step)
			return taken;
	}
}

void call_stack_vfork_returned(struct call_stack *stack, uint64_t time)
{
	const struct frame *top = top_of(stack);

	if (top->kind != FRAME_NONE && strcmp(function_of(stack, top)->name, "vfork") == 0)
		pop_chain(stack, time, EVENT_EXIT);
}

void call_stack_close_unseen(struct call_stack *stack, uint64_t time)
{
	frames_close_unseen(stack, time, 1);
	while (stack->is_unwinding && stack->frames.count > 1)
		pop(stack, time, EVENT_UNWIND);
}

void call_stack_start(struct call_stack *stack, uint64_t time, const frame_vec *inherited)
{
	stack->time = time;
	if (inherited)
		VEC_APPEND(&stack->frames, inherited->items, inherited->count);
	else
		VEC_PUSH(&stack->frames, { .kind = FRAME_NONE });
	reopen(stack, time, 1, EVENT_INHERIT);
}

void call_stack_replace(struct call_stack *stack, uint64_t time, const frame_vec *frames)
{
	size_t same = 0;

	while (same < MIN(frames->count, stack->frames.count - 1) &&
	       stack->frames.items[1 + same].slot == frames->items[same].slot &&
	       stack->frames.items[1 + same].arc == frames->items[same].arc)
		same++;
	while (stack->frames.count > 1 + same)
		pop(stack, time, EVENT_EXIT_ESTIMATED);
	VEC_APPEND(&stack->frames, frames->items + same, frames->count - same);
	reopen(stack, time, 1 + same, EVENT_RESUME);
	stack->has_switched = stack->is_unwinding = false;
}

void call_stack_free(struct call_stack *stack)
{
	VEC_FREE(&stack->frames);
}
