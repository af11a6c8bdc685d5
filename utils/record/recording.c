#include "utils/record/recording.h"

#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/profile/store.h"
#include "utils/trace/format/rotation.h"

/* Early flushes come quickly, since they also measure the clock's rate. */
#define FIRST_FLUSH_INTERVAL_NS NS_PER_MS
#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)
/* Saving a profile holds up the draining, so it gets only a small share of the time. */
#define SAVE_INTERVAL_NS NS_PER_S
#define SAVE_PAUSE_FACTOR 50

void recording_note_clock(struct recording *recording)
{
	struct clock_point point = trace_clock_point(recording->collector.clock);

	/* A profile holds nanoseconds already, and must not grow with the run. */
	if (recording->collector.clock->kind != SESSION_CLOCK_NONE &&
	    !recording->options->mode->profile)
		trace_writer_clock_point(recording->collector.writer, point.ticks, point.ns);
	filter_set_tick_rate(recording->filter,
			     trace_clock_ticks_per_ns(recording->collector.clock));
}

static void save_profile(struct recording *recording, bool is_last)
{
	uint64_t start_ns = monotonic_ns();
	const struct record_mode *mode = recording->options->mode;
	bool had_gap = recording->collector.gap;
	AUTO(profile_free)
	struct profile *profile = mode->profile(&recording->collector, is_last);

	recording->counts_calls = true;
	recording->calls = 0;
	VEC_FOR_EACH (stats, &profile->stats)
		recording->calls += stats->calls;
	if (recording->collector.gap && !had_gap)
		recording_gap(recording, "%s", recording->collector.gap);
	if (is_last && !profile->catalog->functions.count)
		trace_writer_info(recording->collector.writer, INFO_EMPTY_PROFILE, "yes");
	profile_save(profile, recording->collector.writer);
	AUTO(profile_free)
	struct profile *own = mode->own_profile ? mode->own_profile(&recording->collector) : NULL;

	if (own)
		profile_save(own, recording->collector.writer);

	uint64_t now_ns = monotonic_ns();

	recording->next_save_ns =
		now_ns + MAX(SAVE_INTERVAL_NS, (now_ns - start_ns) * SAVE_PAUSE_FACTOR);
}

struct error *recording_open(struct recording *recording, const struct recording_options *options,
			     const struct filter_rules *rules, struct planner *planner,
			     const struct trace_clock *clock, const struct session *session)
{
	*recording = (struct recording){
		.options = options,
		.collector = { .catalog = catalog_new(),
			       .planner = planner,
			       .clock = clock,
			       .session = session },
		.next_save_ns = monotonic_ns() + SAVE_INTERVAL_NS,
		.flush_interval_ns = FIRST_FLUSH_INTERVAL_NS,
	};
	recording->filter = filter_new(rules, recording->collector.catalog);
	TRY(flight_new(&options->flight, options->mode, &rules->options.style,
		       recording->collector.catalog, clock, &recording->flight));
	TRY(rotation_spare_inputs(options->directory));
	TRY(trace_writer_open(options->directory, recording->collector.catalog,
			      &recording->collector.writer));
	if (recording->flight)
		flight_start(recording->flight, recording->collector.writer);
	trace_writer_info(recording->collector.writer, INFO_MODE, options->mode->name);
	trace_writer_info(recording->collector.writer, INFO_PATTERN,
			  rules->options.style.syntax == PATTERN_GLOB ? "glob" : "regex");
	if (!clock->awaits_guest)
		recording_note_clock(recording);
	if (options->mode->open)
		options->mode->open(&recording->collector);
	return NULL;
}

/* Behind a filter, this counts the calls that are kept. */
struct counter {
	struct event_sink sink;
	struct event_sink *next;
	uint64_t *calls;
};

static void count_calls(struct event_sink *sink, const struct event_batch *batch)
{
	struct counter *counter = CONTAINER_OF(sink, struct counter, sink);

	for (size_t i = 0; counter->calls && i < batch->count; i++)
		*counter->calls += batch->events[i].kind == EVENT_ENTER;
	counter->next->consume(counter->next, batch);
}

static void finish_counting(struct event_sink *sink)
{
	struct counter *counter = CONTAINER_OF(sink, struct counter, sink);

	counter->next->finish(counter->next);
	free(counter);
}

struct event_sink *recording_sink(void *context, uint32_t task)
{
	struct recording *recording = context;
	struct counter *counter = NEW(struct counter);

	counter->sink = (struct event_sink){ count_calls, finish_counting };
	counter->next = recording->options->mode->task_sink(&recording->collector, task);
	struct event_sink *first = filter_sink(recording->filter, &counter->sink);

	if (first != &counter->sink) {
		recording->counts_calls = true;
		counter->calls = &recording->calls;
	}
	if (recording->flight)
		first = flight_sink(recording->flight, first);
	if (recording->timing.throttle.catalog)
		first = throttle_sink(&recording->timing.throttle, first);
	if (!recording->timing.scheduler)
		return first;
	return scheduler_sink(recording->timing.scheduler, recording->collector.catalog, task,
			      first);
}

static void flush_if_due(struct recording *recording)
{
	uint64_t now_ns = monotonic_ns();

	if (now_ns < recording->next_flush_ns)
		return;
	recording_note_clock(recording);
	timing_note_hook_cost(&recording->timing);
	if (recording->options->mode->profile && now_ns >= recording->next_save_ns)
		save_profile(recording, false);
	trace_writer_flush(recording->collector.writer);
	recording->next_flush_ns = now_ns + recording->flush_interval_ns;
	recording->flush_interval_ns = MIN(recording->flush_interval_ns * 4, FLUSH_INTERVAL_NS);
}

double recording_advance(struct recording *recording, uint64_t ticks)
{
	double share = recording->timing.scheduler ?
			       scheduler_advance(recording->timing.scheduler, ticks) :
			       0;

	filter_advance(recording->filter, ticks);
	if (recording->flight && flight_has_requests(recording->flight)) {
		recording_note_clock(recording);
		flight_write_requested(recording->flight);
	}
	flush_if_due(recording);
	return share;
}

void recording_gap(struct recording *recording, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *description = format_string_v(format, arguments);

	va_end(arguments);
	log_warning("%s", description);
	trace_writer_gap(recording->collector.writer, description);
}

struct error *recording_close(struct recording *recording, int wait_status, uint64_t *bytes_written)
{
	uint64_t lost = recording->timing.scheduler ?
				scheduler_lost_records(recording->timing.scheduler) :
				0;

	if (lost)
		recording_gap(
			recording,
			"%" PRIu64
			" scheduler events and samples came too fast to keep, so some waiting counts as work",
			lost);
	filter_advance(recording->filter, UINT64_MAX);
	recording_note_clock(recording);
	filter_warn_unmatched(recording->filter);
	if (recording->options->mode->profile)
		save_profile(recording, true);
	AUTO(error_free)
	struct error *snapshot_error =
		recording->flight ? flight_finish(recording->flight, wait_status) : NULL;

	TRY(trace_writer_close(TAKE(recording->collector.writer), bytes_written));
	return TAKE(snapshot_error);
}

struct error *recording_withdraw(struct recording *recording)
{
	if (!trace_writer_withdraw(recording->collector.writer))
		return NULL;
	flight_free(TAKE(recording->flight));
	return error_new("nothing was recorded; %s still holds the earlier trace",
			 recording->options->directory);
}

void recording_free(struct recording *recording)
{
	timing_free(&recording->timing);
	flight_free(recording->flight);
	if (recording->filter)
		filter_free(recording->filter);
	if (recording->collector.state)
		recording->options->mode->close(&recording->collector);
	if (recording->collector.catalog)
		catalog_free(recording->collector.catalog);
}
