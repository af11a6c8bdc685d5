/* --mode=first stores the events of hooks that fire once. */
#include "utils/record/mode/mode.h"

static struct event_sink *task_sink(struct collector *collector, uint32_t task)
{
	return trace_writer_task_sink(collector->writer, task);
}

const struct record_mode first_mode = {
	.name = "first",
	.instrumentation = INSTRUMENT_FIRST_CALLS,
	.next_command = "order -o order.txt",
	.task_sink = task_sink,
};
