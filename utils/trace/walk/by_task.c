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

static void walk_task(struct trace *trace, uint32_t task, const struct walk_options *options,
		      struct walk_visitor *visitor)
{
	struct lazy_sink lazy = lazy_sink_for(visitor, task);
	struct task_reader reader;
	bool at_end = false;

	task_reader_open(&reader, trace, task, options, &lazy.sink);
	while (!at_end && !lazy.is_declined && !visitor->stop)
		at_end = !task_reader_pump(&reader);
	task_reader_close(&reader, at_end);
}

void walk_by_task(struct trace *trace, const struct walk_options *options,
		  struct walk_visitor *visitor)
{
	for (uint32_t task = 0; task < trace->catalog->tasks.count && !visitor->stop; task++) {
		if (task_is_within(trace, task, &options->limits))
			walk_task(trace, task, options, visitor);
	}
}
