#include "utils/record/call_stack.h"

#include "utils/record/plain_calls.h"

/* Of two stacks that the program did not announce, farther apart than this. */
#define LARGEST_STACK (64 * MIB)
/* These bound the work of one event. */
#define FOREIGN_FRAME_LIMIT 4096
#define CALLER_SEARCH_LIMIT 64
/* A paired hook gives the place of its own return address, which the function's callees share. */
#define PAIRED_SLOT_BIAS 8

static void emit(struct call_stack *stack, uint64_t time, uint32_t arc, enum event_kind kind)
{
	stack->time = MAX(stack->time, time);
	VEC_PUSH(&stack->out->events, { .time = stack->time, .arc = arc, .kind = kind });
}

static void push(struct call_stack *stack, uint64_t time, struct frame frame)
{
	VEC_PUSH(&stack->frames, frame);
	emit(stack, time, frame.arc, EVENT_ENTER);
	stack->calls++;
}

static void pop(struct call_stack *stack, uint64_t time, enum event_kind kind)
{
	emit(stack, time, VEC_POP(&stack->frames).arc, kind);
}

static void pop_chain(struct call_stack *stack, uint64_t time, enum event_kind kind)
{
	while (top_of(stack)->kind == LINK_TAIL)
		pop(stack, time, kind);
	if (stack->frames.count > 1)
		pop(stack, time, kind);
}

/* Opens the frames from `first` on, which the caller has appended. */
static void reopen(struct call_stack *stack, uint64_t time, size_t first, enum event_kind kind)
{
	for (size_t i = first; i < stack->frames.count; i++)
		emit(stack, time, stack->frames.items[i].arc, kind);
}

/* Closes all but `count` frames. An unseen return is put midway between the events around it. */
static void cut(struct call_stack *stack, uint64_t time, size_t count, enum event_kind kind)
{
	uint64_t midway = stack->time + (MAX(time, stack->time) - stack->time) / 2;
	size_t end = stack->frames.count;
	bool may_resume = stack->has_switched;

	while (stack->frames.count > count) {
		const struct frame *frame = top_of(stack);

		may_resume |= returns_through_stub(frame);
		if (frame->kind == LINK_ENTRY_ONLY)
			pop(stack, midway, EVENT_EXIT_ESTIMATED);
		else
			pop(stack, time, may_resume ? kind : EVENT_UNWIND);
	}
	if (may_resume)
		fibers_park(stack->fibers, stack->frames.items + count, end - count);
}

static bool shares_stack(const struct call_stack *stack, const struct frame *frame, uint32_t slot,
			 uint64_t range)
{
	return fibers_range_of(stack->fibers, frame->slot) == range &&
	       (range || frame->slot - slot + (uint32_t)LARGEST_STACK < 2 * LARGEST_STACK);
}

/*
 * How many frames can be alive when `slot` is free for a new one. Sets `is_new_stack` if none is on
 * the slot's stack.
 */
static size_t count_alive(const struct call_stack *stack, uint32_t slot, bool *is_new_stack)
{
	uint64_t range = fibers_range_of(stack->fibers, slot);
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

/* One fiber that switches to another does not call it. */
static void leave_fiber(struct call_stack *stack, uint64_t time)
{
	uint64_t range = fibers_range_of(stack->fibers, top_of(stack)->slot);
	size_t count = stack->frames.count;

	if (!range || !stack->has_switched)
		return;
	while (count > 1 &&
	       fibers_range_of(stack->fibers, stack->frames.items[count - 1].slot) == range)
		count--;
	cut(stack, time, count, EVENT_SUSPEND);
}

/* Leaves on the stack just the frames that can enclose a new one at `slot`. */
static void settle(struct call_stack *stack, uint64_t time, uint32_t slot, enum event_kind kind)
{
	bool is_new_stack;

	if (!stack->has_switched && is_just_below(slot, top_of(stack)))
		return;
	size_t alive = count_alive(stack, slot, &is_new_stack);

	if (is_new_stack) {
		leave_fiber(stack, time);
		size_t first = stack->frames.count;

		if (fibers_take_range(stack->fibers, fibers_range_of(stack->fibers, slot), slot,
				      &stack->frames))
			reopen(stack, time, first, EVENT_RESUME);
		alive = count_alive(stack, slot, &is_new_stack);
	}
	cut(stack, time, alive, kind);
	stack->has_switched = false;
}

static const struct arc *arc_of(const struct call_stack *stack, const struct frame *frame)
{
	return &stack->catalog->arcs.items[frame->arc];
}

static const struct function *function_of(const struct call_stack *stack, const struct frame *frame)
{
	return &stack->catalog->functions.items[arc_of(stack, frame)->function];
}

/*
 * Where returns are not all seen, the return address may show a frame further out to be the caller.
 */
static void cut_to_caller(struct call_stack *stack, uint64_t time, const struct frame *callee)
{
	const struct arc *call = arc_of(stack, callee);
	size_t count = stack->frames.count;

	for (int i = 0; i < CALLER_SEARCH_LIMIT && count > 1; i++, count--) {
		const struct frame *frame = &stack->frames.items[count - 1];
		const struct function *function = function_of(stack, frame);

		if (function->module == call->caller_module &&
		    call->return_address - function->address - 1 < function->size) {
			while (count < stack->frames.count &&
			       (stack->frames.items[count].flags & FRAME_IS_INLINED))
				count++;
			cut(stack, time, count, EVENT_UNWIND);
			return;
		}
		if (returns_through_stub(frame))
			return;
	}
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
	bool is_same_call =
		callee->kind == LINK_TAIL || callee->kind == LINK_PAIRED ||
		(top->kind == LINK_ENTRY_ONLY && !(callee->flags & FRAME_IS_LIBRARY_CALL));
	struct arc arc = *arc_of(stack, top);

	if (!is_same_call)
		return false;
	if (is_late) {
		/* The call is counted already, so the function only carries it on. */
		emit(stack, stack->time, top->arc, EVENT_SUSPEND);
		emit(stack, stack->time, top->arc, EVENT_RESUME);
	}
	arc.function = arc_of(stack, callee)->function;
	if (top->kind == LINK_ENTRY_ONLY)
		*top = *callee;
	else
		top->flags = callee->kind == LINK_PAIRED ? FRAME_AWAITS_PAIRED_EXIT : callee->flags;
	VEC_LAST(&stack->out->events).arc = top->arc = catalog_add_arc(stack->catalog, &arc);
	return true;
}

static void enter_by_tail_call(struct call_stack *stack, uint64_t time, struct frame frame)
{
	if (top_of(stack)->slot != frame.slot || stack->has_switched)
		settle(stack, time, frame.slot - 1, EVENT_SUSPEND);
	const struct frame *caller = top_of(stack);

	if (caller->slot != frame.slot || !returns_through_stub(caller)) {
		frame.kind = LINK_HIJACKED; /* its exit will come, though its caller is not known */
	} else if (caller->tail_calls < TAIL_CHAIN_LIMIT) {
		frame.tail_calls = caller->tail_calls + 1;
	} else {
		frame.tail_calls = TAIL_CHAIN_LIMIT;
		pop(stack, time, EVENT_EXIT);
	}
	push(stack, time, frame);
}

/* An inlined body reports the return address of the function that holds it. */
static bool is_inlined_in_top(const struct call_stack *stack, const struct frame *frame)
{
	const struct frame *top = top_of(stack);

	if (top->kind != LINK_PAIRED && !(top->flags & FRAME_AWAITS_PAIRED_EXIT))
		return false;
	const struct arc *outer = arc_of(stack, top), *inner = arc_of(stack, frame);

	return outer->caller_module == inner->caller_module &&
	       outer->return_address == inner->return_address &&
	       (outer->function != inner->function || top->slot == frame->slot);
}

static void enter(struct call_stack *stack, uint64_t time, struct frame frame)
{
	if (frame.kind == LINK_PAIRED)
		frame.slot += PAIRED_SLOT_BIAS;
	if (merge_with_library_call(stack, &frame))
		return;
	if (frame.kind == LINK_TAIL) {
		enter_by_tail_call(stack, time, frame);
		return;
	}
	if (frame.kind == LINK_PAIRED) {
		settle(stack, time, frame.slot - 1, EVENT_SUSPEND);
		if (is_inlined_in_top(stack, &frame)) {
			frame.flags |= FRAME_IS_INLINED;
			if (top_of(stack)->kind == LINK_PAIRED)
				frame.slot = top_of(stack)->slot;
			push(stack, time, frame);
			return;
		}
	}
	/* A callback looks just like a call after the return, such as that of main(). */
	if (stack->estimates_all && (top_of(stack)->flags & FRAME_IS_LIBRARY_CALL) &&
	    !(frame.flags & FRAME_IS_LIBRARY_CALL))
		cut(stack, time, stack->frames.count - 1, EVENT_UNWIND);
	settle(stack, time, frame.slot, EVENT_SUSPEND);
	if (!returns_through_stub(top_of(stack)))
		cut_to_caller(stack, time, &frame);
	push(stack, time, frame);
}

/* The number of frames up to the innermost that returns through `slot`, or 0. */
static size_t count_through(const struct call_stack *stack, uint32_t slot)
{
	for (size_t count = stack->frames.count; count > 1; count--) {
		const struct frame *frame = &stack->frames.items[count - 1];

		if (frame->slot == slot && returns_through_stub(frame))
			return count;
	}
	return 0;
}

static bool exit_through_stub(struct call_stack *stack, uint64_t time, uint32_t slot, uint32_t link)
{
	size_t count = count_through(stack, slot);

	if (count) {
		cut(stack, time, count, EVENT_SUSPEND);
	} else {
		AUTO_VEC frame_vec resumed = { 0 };

		if (!fibers_take_frame(stack->fibers, slot, link, &resumed))
			return false;
		leave_fiber(stack, time);
		count = stack->frames.count;
		VEC_APPEND(&stack->frames, resumed.items, resumed.count);
		reopen(stack, time, count, EVENT_RESUME);
	}
	stack->has_switched = false;
	pop_chain(stack, time, EVENT_EXIT);
	return true;
}

/* By function, since the hook may be tail-called and so has no slot to go by. */
static void exit_paired(struct call_stack *stack, uint64_t time, uint32_t slot, uint32_t arc)
{
	uint32_t function = stack->catalog->arcs.items[arc].function;

	if (stack->has_switched)
		settle(stack, time, slot, EVENT_SUSPEND);
	for (size_t count = stack->frames.count; count > 1; count--) {
		struct frame *frame = &stack->frames.items[count - 1];

		if ((frame->kind != LINK_PAIRED && !(frame->flags & FRAME_AWAITS_PAIRED_EXIT)) ||
		    arc_of(stack, frame)->function != function)
			continue;
		cut(stack, time, count, EVENT_SUSPEND);
		if (frame->kind == LINK_PAIRED)
			pop(stack, time, EVENT_EXIT);
		else
			frame->flags &= ~FRAME_AWAITS_PAIRED_EXIT;
		return;
	}
}

static bool take_any(struct call_stack *stack, const struct link_table *links,
		     struct ring_cell cell)
{
	uint32_t type = cell.code % RING_CODE_UNIT, code = cell.code - type;

	if (type == RING_EXIT)
		return exit_through_stub(stack, cell.time, cell.slot, code);
	struct link_meaning link = link_table_find(links, code);

	if (type > RING_PAIRED_EXIT || link.kind == LINK_NONE)
		return false;
	if (type == RING_ENTER)
		enter(stack, cell.time,
		      (struct frame){ code, cell.slot, link.arc, link.kind, link.flags, 0 });
	else
		exit_paired(stack, cell.time, cell.slot, link.arc);
	return true;
}

size_t call_stack_take(struct call_stack *stack, const struct link_table *links,
		       const struct ring_cell *cells, size_t count)
{
	size_t taken = 0;

	for (;; taken++) {
		if (!stack->has_switched && returns_through_stub(top_of(stack)))
			taken += take_plain_calls(stack, links, cells + taken, count - taken);
		if (taken == count || !take_any(stack, links, read_cell(&cells[taken])))
			return taken;
	}
}

static size_t count_through_last_stub(const struct call_stack *stack)
{
	size_t count = stack->frames.count;

	while (count > 1 && !returns_through_stub(&stack->frames.items[count - 1]))
		count--;
	return count;
}

void call_stack_unwound(struct call_stack *stack, uint64_t time)
{
	size_t count = count_through_last_stub(stack);

	if (count == 1)
		return;
	cut(stack, time, count, EVENT_UNWIND);
	pop_chain(stack, time, EVENT_UNWIND);
}

void call_stack_released(struct call_stack *stack, uint32_t slot)
{
	for (size_t count = count_through(stack, slot);
	     count > 1 && stack->frames.items[count - 1].slot == slot; count--)
		stack->frames.items[count - 1].kind = LINK_ENTRY_ONLY;
}

void call_stack_jumped(struct call_stack *stack, uint64_t time, uint32_t stack_pointer)
{
	/* Some coroutine libraries switch stacks with longjmp. */
	stack->has_switched = true;
	settle(stack, time, stack_pointer - 1, EVENT_UNWIND);
}

bool call_stack_vfork_returned(struct call_stack *stack, uint64_t time)
{
	const struct frame *top = top_of(stack);

	if (top->kind == LINK_NONE || strcmp(function_of(stack, top)->name, "vfork") != 0)
		return false;
	if (top->kind != LINK_ENTRY_ONLY)
		return true;
	pop(stack, time, EVENT_EXIT);
	return false;
}

void call_stack_close_estimated(struct call_stack *stack, uint64_t time)
{
	while (top_of(stack)->kind == LINK_ENTRY_ONLY)
		pop(stack, time, EVENT_EXIT_ESTIMATED);
}

void call_stack_start(struct call_stack *stack, uint64_t time, const frame_vec *inherited)
{
	stack->time = time;
	if (inherited)
		VEC_APPEND(&stack->frames, inherited->items, inherited->count);
	else
		VEC_PUSH(&stack->frames, { .kind = LINK_NONE });
	reopen(stack, time, 1, EVENT_INHERIT);
}

void call_stack_free(struct call_stack *stack)
{
	VEC_FREE(&stack->frames);
}
