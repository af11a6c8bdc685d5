#include "utils/record/timing.h"

#include <errno.h>
#include <inttypes.h>

#include "arch/unwinding.h"
#include "utils/base/log.h"
#include "utils/record/kernel/tracepoints.h"
#include "utils/record/rebuild/counters.h"

/* Linux gives a program no address up here unless it asks. */
#define SIGNATURE_BITS (UINT64_MAX << 48)

static const char *obstacle_to_throttling(const struct timing_circumstances *circumstances)
{
	const uint32_t harmless = ACTION_HIDE | ACTION_COLOR | ACTION_ARGUMENTS;
	const struct filter_rules *rules = circumstances->rules;
	const struct filter_options *filter = &rules->options;

	if (circumstances->mode->instrumentation != INSTRUMENT_CALLS)
		return "this mode times no calls";
	if (circumstances->clock == CLOCK_CHOICE_NONE || circumstances->estimates_returns)
		return "it needs the times of exits, which --clock=none and -e do not take";
	if (circumstances->is_flight_recording)
		return "--keep and --snapshot need to know when each call was made";
	if (rules->all_flags & ~harmless || rules->locations.count || filter->depth ||
	    filter->max_stack || filter->min_time_ns || filter->min_size || filter->starts_off ||
	    filter->has_outside_switches)
		return "filters and triggers need every call, except for -H, -P and -U";
	return NULL;
}

static struct error *check_system_calls(const struct timing_circumstances *circumstances)
{
	if (!circumstances->mode->take_sample || circumstances->clock == CLOCK_CHOICE_NONE)
		return error_new(
			"-k needs calls with times; use --mode=trace or profile, with a clock");
	if (circumstances->is_emulated)
		return error_new("-k would see the emulator's system calls; leave one of them out");
	return tracepoints_check();
}

struct error *timing_settle(struct timing_options *options,
			    const struct timing_circumstances *circumstances)
{
	const char *obstacle = options->wants_system_calls ?
				       "-k needs the caller of each system call" :
				       obstacle_to_throttling(circumstances);

	if (options->wants_system_calls)
		TRY(check_system_calls(circumstances));
	if (obstacle && options->throttle == THROTTLE_YES)
		return error_new("--throttle cannot be used here: %s; leave it out", obstacle);
	options->is_emulated = circumstances->is_emulated;
	/* An emulator gives no samples, so there it has to be asked for. */
	options->may_throttle = !obstacle && !options->is_emulated;
	options->throttles = options->throttle == THROTTLE_BY_MODE ?
				     options->may_throttle && circumstances->mode->throttles :
				     options->throttle == THROTTLE_YES;
	return NULL;
}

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

static void take_first_call(void *context, uint32_t task, uint32_t function, uint64_t time)
{
	struct timing *timing = context;

	timing->mode->take_first_call(timing->collector, task, function, time);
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

static void start_throttle(struct timing *timing)
{
	struct collector *collector = timing->collector;

	timing->throttle = (struct throttle){ .catalog = collector->catalog,
					      .clock = collector->clock,
					      .take = take_sample,
					      .context = timing,
					      .leaves_notes = record_mode_content(timing->mode) ==
							      HOLDS_CALLS };
	if (timing->mode->take_first_call)
		timing->throttle.take_first_call = take_first_call;
	timing->sampler.find_counted = counters_find_path;
	timing->sampler.counting_context = &timing->throttle;
	trace_writer_info(collector->writer, INFO_THROTTLED, "yes");
}

void timing_start(struct timing *timing, const struct timing_options *options,
		  const struct record_mode *mode, struct collector *collector, struct namer *namer,
		  struct filter *selector, const struct filter_options *filter, pid_t pid)
{
	if (!mode->take_sample || collector->clock->kind == SESSION_CLOCK_NONE)
		return;
	uint64_t rate = options->is_emulated ? 0 :
					       MIN(options->has_sample_rate ? options->sample_rate :
									      DEFAULT_SAMPLE_RATE,
						   perf_log_highest_rate());
	bool has_notes = record_mode_content(mode) == HOLDS_CALLS && !filter->no_event;
	const struct unwinding *unwinding = arch_of_host()->unwinding;
	struct perf_log_options wishes = {
		.posix_clock = collector->clock->posix_clock,
		.wants_switches = true,
		.tick_period_ns = rate ? NS_PER_S / rate : 0,
		.wants_stacks = options->throttles,
		.link_register = unwinding ? unwinding->link_register : 0,
		.tag_bits = SIGNATURE_BITS | (unwinding ? unwinding->mode_bits : 0),
		.running = options->running
	};
	struct perf_log *log = perf_log_open(pid, &wishes);
	AUTO_FREE char *obstacle = log && rate ? NULL : why_no_sampling(options, rate, errno);

	if (!log)
		log_verbose("no samples and no scheduler events: perf_event_open: %s",
			    strerror(errno));
	if (log && options->wants_system_calls)
		log_and_free(tracepoints_listen(log, pid, &wishes));
	collector->sample_period_ns = log ? wishes.tick_period_ns : 0;
	collector->samples_kernel = log && perf_log_ticks_in_kernel(log);
	*timing = (struct timing){ mode, collector,
				   .sampler = { .namer = namer,
						.clock = collector->clock,
						.filter = selector,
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
	/* With no samples, counted calls would have no time at all. */
	if (options->throttles && (!obstacle || options->throttle == THROTTLE_YES))
		start_throttle(timing);
	if (obstacle && options->throttle == THROTTLE_YES)
		log_warning(
			"there are no samples, so the time of throttled calls goes to their callers");
	state_number(timing, INFO_SAMPLE_PERIOD, collector->sample_period_ns);
	state_number(timing, INFO_SAMPLES_KERNEL, collector->samples_kernel);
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
	throttle_free(&timing->throttle);
}
