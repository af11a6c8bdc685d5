#include "utils/record/flight.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/trace/names.h"

#define UNWATCHED UINT64_MAX

struct watch {
	struct pattern *pattern;
	uint64_t limit_ns;
};

struct flight {
	const struct flight_options *options;
	const struct catalog *catalog;
	const struct trace_clock *clock;
	struct trace_writer *writer;
	struct names *names;
	VEC(struct watch) watches;
	u64_vec limits_ns; /* by function */
	text_vec requests; /* their reasons */
	uint64_t automatic_requests;
};

void flight_free(struct flight *flight)
{
	if (!flight)
		return;
	names_free(flight->names);
	VEC_FOR_EACH (watch, &flight->watches)
		pattern_free(watch->pattern);
	VEC_FREE(&flight->watches);
	VEC_FREE(&flight->limits_ns);
	text_vec_free(&flight->requests);
	free(flight);
}

DEFINE_AUTO(flight_free, struct flight *)

static struct error *add_watches(struct flight *flight, const char *text,
				 const struct pattern_style *style)
{
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };

	TRY(pattern_split(text, &clauses));
	VEC_FOR_EACH (clause, &clauses) {
		struct watch watch;

		if (clause->words.count != 1)
			return error_new(
				"it takes a function and one duration; write it as in %s@10ms",
				clause->name);
		TRY(parse_duration(clause->words.items[0], &watch.limit_ns));
		watch.pattern = pattern_new(clause->name, NULL, style);
		VEC_PUSH(&flight->watches, watch);
	}
	return NULL;
}

struct error *flight_new(const struct flight_options *options, const struct record_mode *mode,
			 const struct pattern_style *style, const struct catalog *catalog,
			 const struct trace_clock *clock, struct flight **out)
{
	*out = NULL;
	if (!flight_is_wanted(options))
		return options->snapshot_limit ?
			       error_new(
				       "--snapshot-limit is for a flight recording; add --keep or --snapshot") :
			       NULL;
	if (record_mode_content(mode) != HOLDS_CALLS)
		return error_new(
			"--keep and --snapshot hold calls, which --mode=%s does not record; leave out one or the other",
			mode->name);
	if (options->slow_calls.count && clock->kind == SESSION_CLOCK_NONE)
		return error_new(
			"--snapshot needs times, which --clock=none does not take; leave one of them out");
	AUTO(flight_free) struct flight *flight = NEW(struct flight);

	*flight = (struct flight){ .options = options,
				   .catalog = catalog,
				   .clock = clock,
				   .names = names_new(catalog, style->demangle) };
	VEC_FOR_EACH (text, &options->slow_calls)
		TRY(error_wrap(add_watches(flight, *text, style), "--snapshot %s", *text));
	*out = TAKE(flight);
	return NULL;
}

void flight_start(struct flight *flight, struct trace_writer *writer)
{
	flight->writer = writer;
	trace_writer_keep(writer, flight->options->keep ?: FLIGHT_DEFAULT_SIZE);
}

void flight_request(struct flight *flight, const char *reason)
{
	VEC_PUSH(&flight->requests, copy_string(reason));
}

/* A server that is slow all day must not fill the disk. */
static bool is_within_limit(struct flight *flight)
{
	uint64_t limit = flight->options->snapshot_limit ?: FLIGHT_DEFAULT_SNAPSHOT_LIMIT;

	if (flight->automatic_requests == limit)
		log_warning("slow calls and crashes get no more snapshots, having had %" PRIu64
			    "; --snapshot-limit allows more",
			    limit);
	return flight->automatic_requests++ < limit;
}

void flight_note_crash(struct flight *flight, int32_t pid, int signal)
{
	if (is_within_limit(flight))
		VEC_PUSH(&flight->requests,
			 format_string("process %" PRId32 " crashed: %s", pid, strsignal(signal)));
}

static void match_new_functions(struct flight *flight)
{
	while (flight->watches.count &&
	       flight->limits_ns.count < flight->catalog->functions.count) {
		uint32_t index = (uint32_t)flight->limits_ns.count;
		struct pattern_subject subject = { .name = names_function_unescaped(flight->names,
										    index) };
		uint64_t limit_ns = UNWATCHED;

		VEC_FOR_EACH (watch, &flight->watches) {
			if (pattern_matches(watch->pattern, &subject))
				limit_ns = MIN(limit_ns, watch->limit_ns);
		}
		VEC_PUSH(&flight->limits_ns, limit_ns);
	}
}

struct watcher {
	struct event_sink sink;
	struct event_sink *next;
	struct flight *flight;
	u64_vec starts; /* of the open frames that are watched */
};

static void check_call(struct flight *flight, uint32_t function, uint64_t ns)
{
	if (ns <= flight->limits_ns.items[function] || !is_within_limit(flight))
		return;
	struct number_text duration = duration_phrase(ns);

	VEC_PUSH(&flight->requests,
		 format_string("%s took %s", names_function(flight->names, function),
			       duration.text));
}

static void watch_calls(struct event_sink *sink, const struct event_batch *batch)
{
	struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);
	struct flight *flight = watcher->flight;
	double ns_per_tick = 0;

	match_new_functions(flight);
	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		if (event->kind == EVENT_NOTE)
			continue;
		uint32_t function = flight->catalog->arcs.items[event->arc].function;

		if (LIKELY(flight->limits_ns.items[function] == UNWATCHED))
			continue;
		if (event_opens(*event)) {
			VEC_PUSH(&watcher->starts, event->time);
			continue;
		}
		if (!ns_per_tick)
			ns_per_tick = 1 / trace_clock_ticks_per_ns(flight->clock);
		check_call(flight, function,
			   (uint64_t)((double)(event->time - VEC_POP(&watcher->starts)) *
				      ns_per_tick));
	}
	watcher->next->consume(watcher->next, batch);
}

static void finish_watching(struct event_sink *sink)
{
	struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);

	watcher->next->finish(watcher->next);
	VEC_FREE(&watcher->starts);
	free(watcher);
}

struct event_sink *flight_sink(struct flight *flight, struct event_sink *next)
{
	if (!flight->watches.count)
		return next;
	struct watcher *watcher = NEW(struct watcher);

	*watcher = (struct watcher){ .sink = { watch_calls, finish_watching },
				     .next = next,
				     .flight = flight };
	return &watcher->sink;
}

static struct error *write_snapshot(struct flight *flight, const char *reason)
{
	AUTO_FREE char *path = NULL;

	TRY(trace_writer_snapshot(flight->writer, reason, &path));
	log_notice("wrote %s: %s", path, reason);
	return NULL;
}

bool flight_has_requests(const struct flight *flight)
{
	return flight->requests.count;
}

void flight_write_requested(struct flight *flight)
{
	VEC_FOR_EACH (reason, &flight->requests)
		log_and_free(write_snapshot(flight, *reason));
	text_vec_free(&flight->requests);
}

struct error *flight_finish(struct flight *flight, int wait_status)
{
	AUTO_FREE char *status = run_info_exit_status(wait_status);
	AUTO_FREE char *reason =
		wait_status == NO_WAIT_STATUS ?
			copy_string("the recording ended") :
			format_string("the program %s%s", WIFSIGNALED(wait_status) ? "was " : "",
				      status);
	AUTO_VEC string_vec names = { 0 };

	match_new_functions(flight);
	VEC_FOR_EACH (watch, &flight->watches) {
		if (pattern_has_matched(watch->pattern))
			continue;
		while (names.count < flight->catalog->functions.count)
			VEC_PUSH(&names, names_function(flight->names, (uint32_t)names.count));
		pattern_warn_unmatched(watch->pattern, "--snapshot", &names);
	}
	flight_write_requested(flight);
	return write_snapshot(flight, reason);
}
