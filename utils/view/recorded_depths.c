#include "utils/view/recorded_depths.h"

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct recorded_depths *self = CONTAINER_OF(sink, struct recorded_depths, sink);
	const struct event *end = batch->events + batch->count;
	uint32_t depth = (uint32_t)self->stack.count;

	for (const struct event *event = batch->events; event < end; event++) {
		if (event_opens(*event))
			VEC_PUSH(&self->batch, { event->time, event->arc, depth++ });
		depth -= event_closes(*event);
	}
	self->next->consume(self->next, batch);

	for (size_t opened = 0; opened < self->batch.count; opened++) {
		self->stack.count = self->batch.items[opened].depth;
		self->stack_taken = MIN(self->stack_taken, self->stack.count);
		VEC_PUSH(&self->stack, self->batch.items[opened]);
	}
	self->stack.count = depth;
	self->stack_taken = MIN(self->stack_taken, depth);
	self->batch.count = self->batch_taken = 0;
}

static void finish(struct event_sink *sink)
{
	struct recorded_depths *self = CONTAINER_OF(sink, struct recorded_depths, sink);

	self->next->finish(self->next);
	self->stack.count = self->stack_taken = 0;
}

static struct event_sink *wrap(struct walk_filter *tap, uint32_t task, struct event_sink *next)
{
	struct recorded_depths *self = CONTAINER_OF(tap, struct recorded_depths, tap);

	(void)task;
	self->next = next;
	return &self->sink;
}

void recorded_depths_init(struct recorded_depths *depths)
{
	*depths = (struct recorded_depths){ .tap = { wrap }, .sink = { consume, finish } };
}

void recorded_depths_free(struct recorded_depths *depths)
{
	VEC_FREE(&depths->stack);
	VEC_FREE(&depths->batch);
}

/* Looks from `*taken` on, and moves it past the frame if that is there. */
static const struct opened_frame *take(const struct opened_frame *frames, size_t count,
				       size_t *taken, struct event event)
{
	while (*taken < count && frames[*taken].time < event.time)
		++*taken;
	for (size_t at = *taken; at < count && frames[at].time == event.time; at++) {
		if (frames[at].arc == event.arc) {
			*taken = at + 1;
			return &frames[at];
		}
	}
	return NULL;
}

uint32_t recorded_depth_of(struct recorded_depths *depths, struct event event, uint32_t fallback)
{
	const struct opened_frame *frame =
		take(depths->stack.items, depths->stack.count, &depths->stack_taken, event) ?:
			take(depths->batch.items, depths->batch.count, &depths->batch_taken, event);

	return frame ? frame->depth : fallback;
}
