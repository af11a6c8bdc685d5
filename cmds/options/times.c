#include "cmds/options/times.h"

#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/profile/count.h"

/* Less than this, or than this part of the program's own time, is not worth a line. */
#define NOTABLE_NS (10 * NS_PER_MS)
#define NOTABLE_PART 20

static struct error *parse_times(void *field, const char *value)
{
	return option_choice(value, TIMES_CHOICES, field);
}

const struct option_spec times_rows[] = {
	{ "times", 0, TIMES_CHOICES, parse_times, offsetof(struct reading_options, selection.times),
	  "sum the program's own CPU time (default), or the clock's, with hooks and waits" },
	{ 0 },
};

/* One that has only measured times, if another has own times. `other` may be NULL. */
static const char *odd_input(const profile_input_vec *inputs, const char *other)
{
	size_t count = inputs->count + !!other;
	const char *odd = NULL;
	bool has_own = false;

	for (size_t i = 0; i < count && count > 1; i++) {
		const char *path = i < inputs->count ? inputs->items[i].path : other;
		enum input_times times = profile_input_times(path);

		has_own |= times == HAS_OWN_TIMES;
		odd = times == HAS_MEASURED_TIMES ? path : odd;
	}
	return has_own ? odd : NULL;
}

void times_settle(struct reading_options *reading, const char *other)
{
	const char *odd =
		reading->selection.times == TIMES_OWN ? odd_input(&reading->inputs, other) : NULL;

	if (!odd)
		return;
	log_notice("%s has only measured times, so those are taken from every input", odd);
	reading->selection.times = TIMES_MEASURED;
}

struct error *times_load_samples(struct reading_options *reading, const char *purpose,
				 struct profile **out)
{
	const char *option = reading->selection.times == TIMES_MEASURED ?
				     "--times=measured" :
				     selection_options_needing_events(&reading->selection);

	if (option)
		return error_new("%s shows the samples of the whole run; leave out %s", purpose,
				 option);
	const char *odd = odd_input(&reading->inputs, NULL);

	if (odd)
		return error_new("%s needs samples, and %s has none; leave that input out", purpose,
				 odd);
	return reading_load_profile(reading, (struct profile_load_options){ .own_times = true },
				    out);
}

struct run_times {
	uint64_t own, tracing, waiting;
	char *no_sampling;
	bool is_throttled;
	bool is_partial, lacks_samples; /* of snapshots */
};

static void add_input(struct run_times *sum, const struct profile_input *input)
{
	AUTO(tracer_close) struct tracer_trace *opened = library_peek(input->path);

	if (!opened)
		return;
	const struct trace *trace = library_trace(opened);

	count_add(&sum->own, count_times(trace_info_number(trace, INFO_OWN_TIME), input->weight));
	count_add(&sum->tracing,
		  count_times(trace_info_number(trace, INFO_TRACING_TIME), input->weight));
	count_add(&sum->waiting,
		  count_times(trace_info_number(trace, INFO_WAITING_TIME), input->weight));
	sum->is_throttled |= trace_info(trace, INFO_THROTTLED) != NULL;
	sum->is_partial |= trace_info(trace, INFO_OWN_TIMES_FROM) != NULL;
	sum->lacks_samples |= trace_info(trace, INFO_SAMPLES_DROPPED) != NULL;
	if (!sum->no_sampling && trace_info(trace, INFO_NO_SAMPLING))
		sum->no_sampling = copy_string(trace_info(trace, INFO_NO_SAMPLING));
}

/* To free; empty unless the time is notable. */
static char *clause(const char *words, uint64_t ns, uint64_t own_ns, const char *rest)
{
	struct number_text duration = duration_phrase(ns);

	if (ns < NOTABLE_NS || ns < own_ns / NOTABLE_PART)
		return copy_string("");
	return format_string("; %s %s%s", words, duration.text, rest);
}

void times_explain(const profile_input_vec *inputs, bool are_own, const char *waiters)
{
	struct run_times sum = { 0 };

	VEC_FOR_EACH (input, inputs)
		add_input(&sum, input);
	AUTO_FREE char *no_sampling = sum.no_sampling;
	AUTO_FREE char *where =
		format_string("%s%s (report -f +wait)", waiters ? ": " : "", waiters ?: "");
	AUTO_FREE char *tracing = clause("tracing cost", sum.tracing, sum.own, "");
	AUTO_FREE char *waiting = clause("waits took", sum.waiting, sum.own, where);

	if (!are_own && sum.is_throttled)
		log_notice(
			"the recording was throttled, so measured times lack the calls that were only counted");
	else if (!are_own && sum.lacks_samples)
		log_notice(
			"the snapshot's calls reach back further than its samples, so times are the clock's, with hooks and waits");
	else if (are_own && sum.is_partial && !no_sampling)
		log_notice(
			"times are the program's own, on the CPU, since the last call that was dropped");
	else if (are_own && no_sampling)
		log_notice("short functions' times are estimates%s; %s", tracing, no_sampling);
	else if (are_own && (*tracing || *waiting))
		log_notice("times are the program's own, on the CPU%s%s", tracing, waiting);
}
