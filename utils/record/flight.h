/* The flight recorder: decides when the writer, which holds only the newest events, saves them. */
#pragma once

#include "utils/record/mode/mode.h"
#include "utils/trace/filter/pattern.h"

#define FLIGHT_DEFAULT_SIZE (16 * MIB)
#define FLIGHT_SMALLEST_SIZE (4 * KIB)
#define FLIGHT_DEFAULT_SNAPSHOT_LIMIT 100

struct flight_options {
	uint64_t keep; /* bytes; 0 if not given */
	string_vec slow_calls; /* each "FUNC@DURATION" */
	uint64_t snapshot_limit; /* for slow calls and crashed children; 0 if not given */
};

static inline bool flight_is_wanted(const struct flight_options *options)
{
	return options->keep || options->slow_calls.count;
}

struct flight;

/* Leaves `out` NULL if the options ask for no flight recording. The rest must outlive it. */
struct error *flight_new(const struct flight_options *options, const struct record_mode *mode,
			 const struct pattern_style *style, const struct catalog *catalog,
			 const struct trace_clock *clock, struct flight **out);
void flight_free(struct flight *flight);
void flight_start(struct flight *flight, struct trace_writer *writer);

/* Looks for slow calls in what it passes on. It is `next` itself if none are of interest. */
struct event_sink *flight_sink(struct flight *flight, struct event_sink *next);

/* These ask for a snapshot. One that nobody asked for by hand counts towards the limit. */
void flight_request(struct flight *flight, const char *reason);
void flight_note_crash(struct flight *flight, int32_t pid, int signal);

bool flight_has_requests(const struct flight *flight);
/* Call it when all threads have been drained up to the requests. A failure is only a warning. */
void flight_write_requested(struct flight *flight);
#define NO_WAIT_STATUS (-1)
/* Writes the last snapshot, once the sinks are finished. */
struct error *flight_finish(struct flight *flight, int wait_status);
