/*
 * The recorder drains one ring after another, so it may see a task's events before the switch in
 * another task that precedes them. A delay keeps them until every earlier switch is known.
 */
#include "utils/trace/event_buffer.h"
#include "utils/trace/filter/filter.h"
#include "utils/trace/filter/state.h"

struct delay {
	struct event_sink sink;
	struct event_sink *scout; /* NULL once the task has ended */
	struct event_sink *selector;
	struct event_buffer queue;
};

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct delay *delay = CONTAINER_OF(sink, struct delay, sink);
	delay->scout->consume(delay->scout, batch);
	event_buffer_add_batch(&delay->queue, batch);
}

static void finish(struct event_sink *sink)
{
	struct delay *delay = CONTAINER_OF(sink, struct delay, sink);
	delay->scout->finish(delay->scout);
	delay->scout = NULL;
}

struct event_sink *delay_new(struct filter *filter, struct event_sink *next)
{
	struct delay *delay = NEW(struct delay);
	delay->sink = (struct event_sink){ consume, finish };
	delay->scout = stack_filter_new(filter, NULL);
	delay->selector = stack_filter_new(filter, next);
	VEC_PUSH(&filter->delays, delay);
	return &delay->sink;
}

bool delay_release(struct delay *delay, uint64_t time)
{
	size_t count = delay->queue.events.count;
	while (count && delay->queue.events.items[count - 1].time >= time)
		count--;
	event_buffer_deliver(&delay->queue, count, delay->selector);
	if (delay->scout || delay->queue.events.count) {
		stack_filter_catch_up(delay->selector, time);
		return true;
	}
	delay->selector->finish(delay->selector);
	event_buffer_free(&delay->queue);
	free(delay);
	return false;
}
