#include "utils/trace/samples/stored.h"

#include "utils/trace/walk/stages.h"

bool trace_has_own_times(const struct trace *trace)
{
	return trace->has_times && trace_info(trace, INFO_SAMPLE_PERIOD) &&
	       !trace_info(trace, INFO_SAMPLES_DROPPED);
}

struct own_times_options trace_own_times_options(const struct trace *trace)
{
	uint64_t from = trace_info_number(trace, INFO_OWN_TIMES_FROM);

	return (struct own_times_options){
		.catalog = trace->catalog,
		.hook_cost = (double)trace_info_number(trace, INFO_HOOK_COST) / 1000,
		.period = trace_info_number(trace, INFO_SAMPLE_PERIOD),
		.sees_kernel = trace_info_number(trace, INFO_SAMPLES_KERNEL),
		.from = from && trace->clock ? clock_ns(trace->clock, from) : 0,
	};
}

struct sample_reader trace_samples(const struct trace *trace, uint32_t task)
{
	static const byte_vec none;

	return (struct sample_reader){
		.bytes = task < trace->samples.count ? &trace->samples.items[task] : &none,
		.catalog = trace->catalog,
		.clock = trace->clock,
	};
}

struct retiming {
	struct walk_filter filter;
	struct walk_filter *before; /* or NULL */
	const struct trace *trace;
	struct own_times *own;
	struct sample_reader samples; /* of the task being walked */
};

static struct event_sink *wrap(struct walk_filter *filter, uint32_t task, struct event_sink *next)
{
	struct retiming *self = CONTAINER_OF(filter, struct retiming, filter);

	self->samples = trace_samples(self->trace, task);
	next = own_times_sink(self->own, &self->samples, next);
	return self->before ? self->before->wrap(self->before, task, next) : next;
}

struct error *trace_walk_own_times(struct trace *trace, struct walk_options options,
				   struct own_times *own, struct walk_visitor *visitor)
{
	struct retiming retiming = { { wrap }, options.filter, trace, .own = own };

	options.filters_ahead = !options.filter;
	options.filter = &retiming.filter;
	options.order = WALK_BY_TASK;
	options.limits.all_notes = true; /* or waits might come as calls */
	TRY(trace_walk(trace, &options, visitor));
	for (uint32_t task = 0; task < trace->catalog->tasks.count; task++) {
		if (trace->summaries.items[task].events ||
		    !walk_limits_have_thread(&options.limits,
					     trace->catalog->tasks.items[task].tid))
			continue;
		struct lazy_sink lazy = lazy_sink_for(visitor, task);
		struct event_sink *first = wrap(&retiming.filter, task, &lazy.sink);

		first->finish(first);
	}
	return NULL;
}

void trace_counted_calls(const struct trace *trace, const struct walk_limits *limits,
			 counted_calls_vec *out)
{
	for (uint32_t task = 0; trace_info(trace, INFO_THROTTLED) && task < trace->samples.count;
	     task++) {
		struct sample_reader samples = trace_samples(trace, task);
		AUTO_MAP struct map positions = { 0 };

		samples.clock = NULL;
		if (!walk_limits_have_thread(limits, trace->catalog->tasks.items[task].tid))
			continue;
		for (struct sample sample; sample_read(&samples, &sample);) {
			if (sample.kind != SAMPLE_COUNT || !sample.amount)
				continue;
			uint64_t *position =
				map_at(&positions, map_pair(sample.detail, sample.item));

			if (!*position) {
				VEC_PUSH(out, { task, sample.detail, sample.item, 0 });
				*position = out->count;
			}
			out->items[*position - 1].count += sample.amount;
		}
	}
}

uint64_t trace_counted_call_count(const struct trace *trace)
{
	AUTO_VEC counted_calls_vec all = { 0 };
	uint64_t count = 0;

	trace_counted_calls(trace, &(struct walk_limits){ 0 }, &all);
	VEC_FOR_EACH (calls, &all)
		count += calls->count;
	return count;
}
