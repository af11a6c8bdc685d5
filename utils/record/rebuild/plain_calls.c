#include "utils/record/rebuild/plain_calls.h"

#include "utils/protocol/capture.h"

#define IRREGULAR_FLAGS (FRAME_MAY_END_UNSEEN | FRAME_UNWINDS | FRAME_IS_SILENT)
/* The lines come from the thread's core. */
#define LOOKAHEAD_CELLS 64

/* Whether call_stack.c's enter() would do no more than push it. */
static bool is_plain_tail_call(const struct frame *top, const struct known_call *known,
			       uint32_t slot)
{
	return slot == top->slot && (uint32_t)known->key.return_address == top->return_address &&
	       (top->flags & (FRAME_MAKES_TAIL_CALLS | FRAME_IS_LIBRARY_CALL)) ==
		       FRAME_MAKES_TAIL_CALLS &&
	       top->tail_calls < TAIL_CHAIN_LIMIT && known->tail_arc != NO_INDEX;
}

/* Whether the event after a departure shows that it led to no unseen exit. */
static bool is_settled_departure(const struct site_cache *sites, const struct ring_cell *cells,
				 const struct frame *top)
{
	struct ring_cell next = read_cell(&cells[2]);
	struct ring_call call = read_call(&cells[2]);

	if (next.slot != top->slot || (uint32_t)call.return_address != top->return_address)
		return false;
	if (next.code == WITH_CALL(RING_WATCHED_EXIT))
		return true;
	const struct known_call *known =
		next.code == WITH_CALL(RING_ENTER) ? site_cache_find(sites, call) : NULL;

	return known && known->function_address == (uint32_t)read_call(cells).site;
}

/* One move, where assigning the fields would take a dozen instructions. */
static void start_frame(struct frame *frame, const struct frame_start *start)
{
	_Static_assert(offsetof(struct frame, arc) + sizeof(*start) == sizeof(*frame),
		       "see frame_start");
	memcpy((char *)frame + offsetof(struct frame, arc), start, sizeof(*start));
}

/* Gives the event that follows the message at `next`, or NULL if that is not its own. */
static const struct ring_cell *
event_after_values(const struct ring_cell *next, const struct ring_cell *end, struct ring_cell cell)
{
	const struct capture_request *request = (const void *)(next + 1);
	size_t size = cells_of(cell);

	if (size < 2 || size >= (size_t)(end - next) || (request->flags & CAPTURE_NOTES) ||
	    !is_event_of(read_cell(next + size), cell.slot,
			 cell.code % RING_CODE_UNIT == RING_RESULT))
		return NULL;
	return next + size;
}

static inline __attribute__((always_inline)) size_t take(struct call_stack *stack,
							 const struct ring_cell *cells,
							 size_t count, struct value_mark **marks)
{
	const struct site_cache sites = *stack->sites;

	if (!sites.places)
		return 0;
	VEC_RESERVE(&stack->frames, stack->frames.count + count);
	/* An exit may close a whole chain, so the frames and not the cells bound the exits. */
	VEC_RESERVE(&stack->out->events,
		    stack->out->events.count + stack->frames.count + count * 2);
	const struct ring_cell *next = cells, *end = cells + count;
	struct event *first_out = stack->out->events.items + stack->out->events.count;
	struct event *out = first_out;
	struct frame *top = top_of(stack), *first_top = top;
	uint64_t time = stack->time;
	struct value_mark *mark = marks ? *marks : NULL;
	const struct ring_cell *marked = NULL; /* the event of the last mark */

	while (next < end) {
		struct ring_cell cell = read_cell(next);

		if (marks && (cell.code % RING_CODE_UNIT == RING_ARGUMENTS ||
			      cell.code % RING_CODE_UNIT == RING_RESULT)) {
			const struct ring_cell *event = event_after_values(next, end, cell);

			if (!event)
				break;
			__builtin_prefetch(next + LOOKAHEAD_CELLS);
			__builtin_prefetch(next + LOOKAHEAD_CELLS + 4);
			*mark++ = (struct value_mark){ next,
						       (size_t)(event - next - 1) * RING_CELL_SIZE,
						       (uint32_t)(out - stack->out->events.items),
						       0 };
			next = marked = event;
			cell = read_cell(next);
		}
		__builtin_prefetch(next + LOOKAHEAD_CELLS);
		if (cell.code == WITH_CALL(RING_ENTER)) {
			const struct known_call *known =
				LIKELY(next + 1 < end) ? site_cache_find(&sites, read_call(next)) :
							 NULL;

			if (UNLIKELY(!known || (known->start.flags & IRREGULAR_FLAGS)))
				break;
			start_frame(top + 1, &known->start);
			if (UNLIKELY(!is_just_below(cell.slot, top))) {
				if (!is_plain_tail_call(top, known, cell.slot))
					break;
				top[1].arc = known->tail_arc;
				top[1].kind = FRAME_TAIL_CALL;
				top[1].tail_calls = top->tail_calls + 1;
			}
			top++;
			top->return_address = (uint32_t)known->key.return_address;
			top->slot = cell.slot;
			time = MAX(time, cell.time);
			*out++ = (struct event){ time, top->arc, EVENT_ENTER, 0 };
			next += 2;
			continue;
		}
		size_t size = 1;

		if (UNLIKELY(top->slot != cell.slot))
			break;
		if (UNLIKELY(cell.code != RING_EXIT)) {
			if (cell.code == WITH_CALL(RING_DEPARTURE) && end - next >= 4 &&
			    is_settled_departure(&sites, next, top)) {
				next += 2;
				continue;
			}
			if (cell.code != WITH_CALL(RING_WATCHED_EXIT) || next + 1 == end ||
			    (uint32_t)read_call(next).return_address != top->return_address)
				break;
			size = 2;
		}
		struct frame *head = top;

		while (UNLIKELY(head->kind == FRAME_TAIL_CALL))
			head--;
		if (UNLIKELY(head->kind != FRAME_CALL || !frame_has_sure_exit(head - 1)))
			break;
		time = MAX(time, cell.time);
		for (; top >= head; top--)
			*out++ = (struct event){ time, top->arc, EVENT_EXIT, 0 };
		if (marks && next == marked)
			mark[-1].end_event = (uint32_t)(out - stack->out->events.items);
		next += size;
	}
	if (marks && next == marked)
		next = (--mark)->message;
	if (marks)
		*marks = mark;
	/* Entries and exits add up to the events, and differ by the change in depth. */
	stack->calls += (size_t)((out - first_out) + (top - first_top)) / 2;
	stack->frames.count = (size_t)(top - stack->frames.items) + 1;
	stack->out->events.count += (size_t)(out - first_out);
	stack->time = time;
	return (size_t)(next - cells);
}

size_t take_plain_calls(struct call_stack *stack, const struct ring_cell *cells, size_t count)
{
	return take(stack, cells, count, NULL);
}

size_t take_plain_calls_with_values(struct call_stack *stack, const struct ring_cell *cells,
				    size_t count, struct value_mark **marks)
{
	if (stack->has_switched || !frame_has_sure_exit(top_of(stack)))
		return 0;
	return take(stack, cells, count, marks);
}
