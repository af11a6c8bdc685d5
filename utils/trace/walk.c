#include "utils/trace/walk/stages.h"

/* Asks the visitor for its sink only when there is something to give it. */
struct lazy_sink {
	struct event_sink sink;
	struct walk_visitor *visitor;
	uint32_t task;
	struct event_sink *consumer;
	bool is_declined;
};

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

static void walk_task(struct trace *trace, uint32_t task, const struct walk_options *options,
		      struct walk_visitor *visitor)
{
	struct lazy_sink lazy = { .sink = { consume, finish }, .visitor = visitor, .task = task };
	struct task_reader reader;
	bool at_end = false;

	task_reader_open(&reader, trace, task, options, &lazy.sink);
	while (!at_end && !lazy.is_declined && !visitor->stop)
		at_end = !task_reader_pump(&reader);
	task_reader_close(&reader, at_end);
}

struct error *trace_walk(struct trace *trace, const struct walk_options *options,
			 struct walk_visitor *visitor)
{
	size_t task_count = trace->catalog->tasks.count;

	/* A lone task is in time order as it is. */
	if (options->order == WALK_BY_TIME && (options->follow || task_count > 1)) {
		walk_by_time(trace, options, visitor);
		return NULL;
	}
	for (uint32_t task = 0; task < task_count && !visitor->stop; task++) {
		if (task_is_within(trace, task, &options->limits))
			walk_task(trace, task, options, visitor);
	}
	return NULL;
}
