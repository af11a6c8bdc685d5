#include "utils/profile/task_times.h"

/* Tasks are walked one after another. */
struct task_timer {
	struct walk_visitor visitor;
	struct event_sink sink;
	uint64_t *by_task;
	uint32_t task;
	size_t depth;
};

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_timer *self = CONTAINER_OF(sink, struct task_timer, sink);

	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		if (event_opens(*event) && !self->depth++)
			self->by_task[self->task] -= event->time;
		else if (event_closes(*event) && !--self->depth)
			self->by_task[self->task] += event->time;
	}
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct task_timer *self = CONTAINER_OF(visitor, struct task_timer, visitor);

	self->task = task;
	return &self->sink;
}

struct error *task_own_times(struct selection *selection, uint64_t **out)
{
	*out = NULL;
	if (!(selection->flags & SELECT_OWN_TIMES))
		return NULL;
	AUTO_FREE uint64_t *by_task = NEW_ARRAY(uint64_t, selection->catalog->tasks.count);
	struct task_timer timer = { { .open_task = open_task },
				    { consume, event_sink_ignore_end },
				    .by_task = by_task };

	TRY(selection_walk_to_sum(selection, &timer.visitor));
	*out = TAKE(by_task);
	return NULL;
}
