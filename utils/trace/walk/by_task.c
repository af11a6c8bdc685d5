/* Walks one task after another. */
#include "utils/trace/walk/stages.h"

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct lazy_sink *lazy = CONTAINER_OF(sink, struct lazy_sink, sink);

	if (!batch->count || lazy->is_declined)
		return;
	if (!lazy->consumer)
		lazy->consumer = lazy->visitor->open_task(lazy->visitor, lazy->task);
	lazy->is_declined = !lazy->consumer;
	if (lazy->consumer)
		lazy->consumer->consume(lazy->consumer, batch);
}

static void finish(struct event_sink *sink)
{
	struct lazy_sink *lazy = CONTAINER_OF(sink, struct lazy_sink, sink);

	if (lazy->consumer)
		lazy->consumer->finish(lazy->consumer);
}

struct lazy_sink lazy_sink_for(struct walk_visitor *visitor, uint32_t task)
{
	return (struct lazy_sink){ .sink = { consume, finish }, .visitor = visitor, .task = task };
}

struct stepwise_walk {
	struct trace *trace;
	struct walk_options options;
	struct walk_visitor *visitor;
	uint32_t next_task;
	struct lazy_sink lazy;
	struct task_reader reader; /* has no cursor between tasks */
};

struct stepwise_walk *trace_walk_start(struct trace *trace, const struct walk_options *options,
				       struct walk_visitor *visitor)
{
	struct stepwise_walk *walk = NEW(struct stepwise_walk);

	*walk = (struct stepwise_walk){ .trace = trace, .options = *options, .visitor = visitor };
	return walk;
}

bool trace_walk_step(struct stepwise_walk *walk)
{
	while (!walk->reader.cursor && !walk->visitor->stop) {
		if (walk->next_task == walk->trace->catalog->tasks.count)
			return false;
		uint32_t task = walk->next_task++;

		walk->lazy = lazy_sink_for(walk->visitor, task);
		if (task_is_within(walk->trace, task, &walk->options.limits))
			task_reader_open(&walk->reader, walk->trace, task, &walk->options,
					 &walk->lazy.sink);
	}
	if (walk->visitor->stop)
		return false;
	bool at_end = !task_reader_pump(&walk->reader);

	if (at_end || walk->lazy.is_declined)
		task_reader_close(&walk->reader, at_end);
	return true;
}

struct error *trace_walk_end(struct stepwise_walk *ended)
{
	AUTO_FREE struct stepwise_walk *walk = ended;

	if (walk->reader.cursor)
		task_reader_close(&walk->reader, false);
	return walk_outcome(walk->trace, walk->visitor);
}
