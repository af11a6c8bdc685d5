#include "utils/base/cpus.h"
#include "utils/trace/walk/stages.h"

/* Fewer take less time to decode than a thread takes to start and to fill its buffers. */
#define EVENTS_WORTH_A_THREAD 500000

struct error *trace_walk(struct trace *trace, const struct walk_options *options,
			 struct walk_visitor *visitor)
{
	size_t tasks = 0;
	uint64_t events = 0;

	for (uint32_t task = 0; task < trace->catalog->tasks.count; task++) {
		if (task_is_within(trace, task, &options->limits)) {
			tasks++;
			events += trace->summaries.items[task].events;
		}
	}
	/* A lone task is in time order as it is. */
	if (options->order == WALK_BY_TIME && (options->follow || tasks > 1)) {
		walk_by_time(trace, options, visitor);
		return walk_outcome(trace, visitor);
	}
	if (events >= EVENTS_WORTH_A_THREAD && usable_cpus() > 1 &&
	    walk_by_task_ahead(trace, options, visitor))
		return walk_outcome(trace, visitor);
	struct stepwise_walk *walk = trace_walk_start(trace, options, visitor);

	while (trace_walk_step(walk))
		;
	return trace_walk_end(walk);
}
