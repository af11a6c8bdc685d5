#include "utils/view/long_frames.h"

struct long_frames {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct walk_visitor *next_visitor;
	struct event_sink *next;
	struct filter *filter;
};

static void drop_placeholders(struct event_sink *sink, const struct event_batch *batch)
{
	struct event_sink *next = CONTAINER_OF(sink, struct long_frames, sink)->next;
	const struct event *events = batch->events;
	for (size_t start = 0, end = 0; start < batch->count; start = ++end) {
		while (end < batch->count &&
		       (events[end].arc != HIDDEN_ARC || events[end].kind == EVENT_NOTE))
			end++;
		if (end > start)
			next->consume(next, &(struct event_batch){ events + start, end - start,
								   batch->payloads });
	}
}

static void finish_task(struct event_sink *sink)
{
	struct event_sink *next = CONTAINER_OF(sink, struct long_frames, sink)->next;
	next->finish(next);
}

static struct event_sink *open_filtered_task(struct walk_visitor *visitor, uint32_t task)
{
	struct long_frames *self = CONTAINER_OF(visitor, struct long_frames, visitor);
	self->next =
		filter_sink(self->filter, self->next_visitor->open_task(self->next_visitor, task));
	return &self->sink;
}

struct error *walk_long_frames(struct selection *selection, uint64_t shortest_ns,
			       struct walk_visitor *visitor)
{
	AUTO(filter_rules_free) struct filter_rules *rules = NULL;
	/* Only a pattern can be refused, and there is none. */
	error_free(
		filter_rules_new(&(struct filter_options){ .min_time_ns = shortest_ns }, &rules));
	AUTO(filter_free) struct filter *filter = filter_new(rules, selection->catalog);
	struct long_frames frames = { .visitor.open_task = open_filtered_task,
				      .sink = { drop_placeholders, finish_task },
				      .next_visitor = visitor,
				      .filter = filter };
	return selection_walk(selection, WALK_BY_TASK, &frames.visitor);
}
