/* --mode=profile sums the events as they come. */
#include "utils/profile/builder.h"
#include "utils/record/mode/mode.h"

static void open_builder(struct collector *collector)
{
	unsigned contents = PROFILE_COUNTS | PROFILE_CALLS | PROFILE_SEQUENCES;

	if (collector->clock->kind != SESSION_CLOCK_NONE)
		contents |= PROFILE_TIMES;
	collector->state = profile_builder_new(collector->catalog, contents);
}

static void close_builder(struct collector *collector)
{
	profile_builder_free(collector->state);
}

static struct event_sink *task_sink(struct collector *collector, uint32_t task)
{
	return profile_builder_task_sink(collector->state, task);
}

static struct profile *snapshot(struct collector *collector, bool is_last)
{
	(void)is_last;
	return profile_builder_snapshot(collector->state,
					1 / trace_clock_ticks_per_ns(collector->clock));
}

const struct record_mode profile_mode = {
	.name = "profile",
	.instrumentation = INSTRUMENT_CALLS,
	.next_command = "report",
	.open = open_builder,
	.close = close_builder,
	.task_sink = task_sink,
	.profile = snapshot,
};
