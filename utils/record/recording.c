#include "utils/record/recording.h"

#include "utils/base/log.h"
#include "utils/base/units.h"

/* Early flushes come quickly, since they also measure the clock's rate. */
#define FIRST_FLUSH_INTERVAL_NS NS_PER_MS
#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

static void note_clock(struct recording *recording)
{
	struct clock_point point = trace_clock_point(recording->clock);

	if (recording->clock->kind != SESSION_CLOCK_NONE)
		trace_writer_clock_point(recording->writer, point.ticks, point.ns);
	filter_set_tick_rate(recording->filter, trace_clock_ticks_per_ns(recording->clock));
}

struct error *recording_open(struct recording *recording, const struct recording_options *options,
			     const struct filter_rules *rules, const struct trace_clock *clock)
{
	*recording = (struct recording){
		.options = options,
		.clock = clock,
		.catalog = catalog_new(),
		.flush_interval_ns = FIRST_FLUSH_INTERVAL_NS,
	};
	recording->filter = filter_new(rules, recording->catalog);
	TRY(trace_writer_open(options->directory, recording->catalog, &recording->writer));
	trace_writer_fact(recording->writer, FACT_MODE, trace_mode_name(options->mode));
	trace_writer_fact(recording->writer, FACT_PATTERN,
			  rules->options.style.syntax == PATTERN_GLOB ? "glob" : "regex");
	note_clock(recording);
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
	counter->next = trace_writer_task_sink(recording->writer, task);
	struct event_sink *first = filter_sink(recording->filter, &counter->sink);

	recording->is_filtered = first != &counter->sink;
	if (recording->is_filtered)
		counter->calls = &recording->calls;
	return first;
}

void recording_advance(struct recording *recording, uint64_t ticks)
{
	uint64_t now_ns = monotonic_ns();

	filter_advance(recording->filter, ticks);
	if (now_ns < recording->next_flush_ns)
		return;
	note_clock(recording);
	trace_writer_flush(recording->writer);
	recording->next_flush_ns = now_ns + recording->flush_interval_ns;
	recording->flush_interval_ns = MIN(recording->flush_interval_ns * 4, FLUSH_INTERVAL_NS);
}

void recording_gap(struct recording *recording, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *description = format_string_v(format, arguments);

	va_end(arguments);
	log_warning("%s", description);
	trace_writer_gap(recording->writer, description);
}

struct error *recording_close(struct recording *recording, uint64_t *bytes_written)
{
	filter_advance(recording->filter, UINT64_MAX);
	note_clock(recording);
	filter_warn_unmatched(recording->filter);
	return trace_writer_close(TAKE(recording->writer), bytes_written);
}

void recording_free(struct recording *recording)
{
	if (recording->filter)
		filter_free(recording->filter);
	if (recording->catalog)
		catalog_free(recording->catalog);
}
