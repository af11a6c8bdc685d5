#include "utils/record/plain_calls.h"

/* Whether call_stack.c's enter() would do no more than push it. */
static bool is_plain_tail_call(const struct frame *top, struct link_meaning link, uint32_t slot)
{
	return link.kind == LINK_TAIL && slot == top->slot && top->tail_calls < TAIL_CHAIN_LIMIT &&
	       !(top->flags & FRAME_IS_LIBRARY_CALL);
}

/* One move, where assigning the fields would take a dozen instructions. */
static void give_meaning(struct frame *frame, const struct link_meaning *link)
{
	_Static_assert(offsetof(struct frame, arc) + sizeof(*link) == sizeof(*frame),
		       "see link_meaning");
	memcpy((char *)frame + offsetof(struct frame, arc), link, sizeof(*link));
}

size_t take_plain_calls(struct call_stack *stack, const struct link_table *links,
			const struct ring_cell *cells, size_t count)
{
	VEC_RESERVE(&stack->frames, stack->frames.count + count);
	/* An exit may close a whole chain, so the frames and not the cells bound the exits. */
	VEC_RESERVE(&stack->out->events,
		    stack->out->events.count + stack->frames.count + 2 * count);
	const struct link_meaning *meanings = links->halves[0].items;
	const size_t link_count = links->halves[0].count;
	const struct ring_cell *next = cells, *end = cells + count;
	struct event *first_out = stack->out->events.items + stack->out->events.count;
	struct event *out = first_out;
	struct frame *top = top_of(stack), *first_top = top;
	uint64_t time = stack->time;

	for (; next < end; next++) {
		struct ring_cell cell = read_cell(next);
		size_t type = cell.code % RING_CODE_UNIT, number = cell.code / RING_CODE_UNIT;

		if (type != RING_ENTER) {
			if (UNLIKELY(type != RING_EXIT || top->slot != cell.slot))
				break;
			time = MAX(time, cell.time);
			for (; UNLIKELY(top->kind == LINK_TAIL) && top[-1].slot == cell.slot &&
			       returns_through_stub(top - 1);
			     top--)
				*out++ = (struct event){ time, top->arc, EVENT_EXIT, 0 };
			if (UNLIKELY(top->kind != LINK_HIJACKED || !returns_through_stub(top - 1)))
				break;
			*out++ = (struct event){ time, top->arc, EVENT_EXIT, 0 };
			top--;
			continue;
		}
		if (LIKELY(number < link_count && meanings[number].kind == LINK_HIJACKED &&
			   is_just_below(cell.slot, top))) {
			give_meaning(top + 1, &meanings[number]);
		} else {
			struct link_meaning link = link_table_find(links, cell.code);

			if (!is_plain_tail_call(top, link, cell.slot))
				break;
			give_meaning(top + 1, &link);
			top[1].tail_calls = top->tail_calls + 1;
		}
		top++;
		top->link = cell.code;
		top->slot = cell.slot;
		time = MAX(time, cell.time);
		*out++ = (struct event){ time, top->arc, EVENT_ENTER, 0 };
	}
	/* Entries and exits add up to the events, and differ by the change in depth. */
	stack->calls += (size_t)((out - first_out) + (top - first_top)) / 2;
	stack->frames.count = (size_t)(top - stack->frames.items) + 1;
	stack->out->events.count += (size_t)(out - first_out);
	stack->time = time;
	return (size_t)(next - cells);
}
