/* --mode=trace stores every event. */
#include "utils/record/mode/mode.h"

static struct event_sink *task_sink(struct collector *collector, uint32_t task)
{
	return trace_writer_task_sink(collector->writer, task);
}

static void take_sample(struct collector *collector, uint32_t task, const struct sample *sample)
{
	trace_writer_sample(collector->writer, task, sample);
}

const struct record_mode trace_mode = {
	.name = "trace",
	.instrumentation = INSTRUMENT_CALLS,
	.next_command = "explain",
	.task_sink = task_sink,
	.take_sample = take_sample,
};
