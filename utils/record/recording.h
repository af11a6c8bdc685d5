/* Where the recorder's events go: through the filter, and into the trace directory. */
#pragma once

#include "utils/record/flight.h"
#include "utils/record/timing.h"
#include "utils/trace/filter/filter.h"

struct recording_options {
	const char *directory;
	const struct record_mode *mode;
	struct flight_options flight;
	struct timing_options timing;
};

struct recording {
	const struct recording_options *options;
	struct collector collector;
	struct filter *filter;
	struct flight *flight; /* NULL unless this is a flight recording */
	struct timing timing; /* for the caller to start and finish */
	uint64_t next_save_ns;
	uint64_t calls; /* that were kept, if `counts_calls` */
	bool counts_calls;
	uint64_t flush_interval_ns;
	uint64_t next_flush_ns;
};

/* All that it is given must outlive the recording. */
struct error *recording_open(struct recording *recording, const struct recording_options *options,
			     const struct filter_rules *rules, struct planner *planner,
			     const struct trace_clock *clock, const struct session *session);
/* For struct streams. */
struct event_sink *recording_sink(void *recording, uint32_t task);
/*
 * Every task's events before `ticks` have come. Now and then, makes them visible to readers. Gives
 * the share of its buffers that the scheduler had filled.
 */
double recording_advance(struct recording *recording, uint64_t ticks);
/* Warns, and has every reader of the trace warn too. */
PRINTF_LIKE(2) void recording_gap(struct recording *recording, const char *format, ...);
/* For a program that never started, before closing. Leaves an earlier trace be, and says so. */
struct error *recording_withdraw(struct recording *recording);
/* Finish every sink first. The catalog stays. */
struct error *recording_close(struct recording *recording, int wait_status,
			      uint64_t *bytes_written);
void recording_free(struct recording *recording);
/* Relates the ticks to nanoseconds once more. */
void recording_note_clock(struct recording *recording);
