#include "utils/record/timing.h"

#include <errno.h>
#include <inttypes.h>

#include "utils/base/log.h"

static void state_number(const struct timing *timing, const char *key, uint64_t number)
{
	AUTO_FREE char *text = format_string("%" PRIu64, number);

	trace_writer_info(timing->collector->writer, key, text);
}

static void take_sample(void *context, uint32_t task, const struct sample *sample)
{
	struct timing *timing = context;

	timing->mode->take_sample(timing->collector, task, sample);
}

static char *why_no_sampling(const struct timing_options *options, uint64_t rate, int cause)
{
	if (options->is_emulated)
		return copy_string("no timer can see into an emulator");
	if (!rate)
		return copy_string("for samples, record without --sample-rate 0");
	return format_string(
		"waits count as work too, since perf_event_open failed (%s); allow it with 'sysctl kernel.perf_event_paranoid=2', or in a container with --cap-add PERFMON",
		strerror(cause));
}

void timing_start(struct timing *timing, const struct timing_options *options,
		  const struct record_mode *mode, struct collector *collector, struct namer *namer,
		  const struct filter_options *filter, pid_t pid)
{
	if (!mode->take_sample || collector->clock->kind == SESSION_CLOCK_NONE)
		return;
	uint64_t rate = options->is_emulated	 ? 0 :
			options->has_sample_rate ? options->sample_rate :
						   DEFAULT_SAMPLE_RATE;
	bool has_notes = record_mode_content(mode) == HOLDS_CALLS && !filter->no_event;
	struct perf_log_options wishes = { .posix_clock = collector->clock->posix_clock,
					   .wants_switches = true,
					   .tick_period_ns = rate ? NS_PER_S / rate : 0,
					   .wants_stacks = options->wants_stacks };
	struct perf_log *log = perf_log_open(pid, &wishes);
	AUTO_FREE char *obstacle = log && rate ? NULL : why_no_sampling(options, rate, errno);

	if (!log)
		log_verbose("no samples and no scheduler events: perf_event_open: %s",
			    strerror(errno));
	collector->sample_period_ns = log ? wishes.tick_period_ns : 0;
	*timing = (struct timing){ mode, collector,
				   .sampler = { .namer = namer,
						.clock = collector->clock,
						.period_ns = collector->sample_period_ns,
						.take = take_sample,
						.context = timing,
						.makes_no_frames = filter->depth } };
	sampler_start(&timing->sampler);
	timing->scheduler = scheduler_new(&(struct scheduler_options){
		.clock = collector->clock,
		.log = log,
		.listener = &timing->sampler.listener,
		.of_threads = has_notes,
		.of_switches = has_notes && !filter->no_sched,
		.of_preemption = has_notes && !filter->no_sched && !filter->no_sched_preempt });
	state_number(timing, INFO_SAMPLE_PERIOD, collector->sample_period_ns);
	if (obstacle)
		trace_writer_info(collector->writer, INFO_NO_SAMPLING, obstacle);
}

static double hook_cost_ns(const struct collector *collector)
{
	return (double)collector->session->hook_cost / HOOK_COST_CALLS /
	       trace_clock_ticks_per_ns(collector->clock);
}

void timing_note_hook_cost(struct timing *timing)
{
	if (!timing->scheduler || timing->has_noted_hook_cost ||
	    !timing->collector->session->hook_cost)
		return;
	timing->has_noted_hook_cost = true;
	state_number(timing, INFO_HOOK_COST, (uint64_t)(1000 * hook_cost_ns(timing->collector)));
}

struct tracing_cost timing_finish(struct timing *timing, uint64_t timed_calls, uint64_t cpu_ns)
{
	if (!timing->scheduler)
		return (struct tracing_cost){ 0 };
	scheduler_flush(timing->scheduler);
	timing_note_hook_cost(timing);
	const struct sampler *sampler = &timing->sampler;
	double ns_per_tick = 1 / trace_clock_ticks_per_ns(timing->collector->clock);
	struct tracing_cost cost = { (uint64_t)((double)sampler->own * ns_per_tick),
				     (uint64_t)((double)sampler->tracing * ns_per_tick) };

	if (!sampler->period_ns) {
		uint64_t in_hooks =
			(uint64_t)((double)timed_calls * hook_cost_ns(timing->collector));

		cost.own_ns = cpu_ns - MIN(cpu_ns, in_hooks);
		cost.tracing_ns += in_hooks;
	}
	state_number(timing, INFO_OWN_TIME, cost.own_ns);
	state_number(timing, INFO_TRACING_TIME, cost.tracing_ns);
	state_number(timing, INFO_WAITING_TIME, (uint64_t)((double)sampler->waiting * ns_per_tick));
	return cost;
}

void timing_free(struct timing *timing)
{
	if (timing->scheduler)
		scheduler_free(timing->scheduler);
	sampler_free(&timing->sampler);
}
