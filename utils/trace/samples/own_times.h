/*
 * Puts a task's events on the program's own clock, which stands still while the hooks run and while
 * the thread is off the CPU. Whatever sums events thereby gives the program's own time.
 * doc/times.md has the method.
 *
 * Notes and payloads are dropped. Code that has no events gets frames from its samples: they open
 * with EVENT_RESUME and close with EVENT_SAMPLED, and are no calls.
 */
#pragma once

#include "utils/trace/filter/filter.h"
#include "utils/trace/samples/sample.h"

/* Times are in the events' unit. */
struct own_times_options {
	const struct catalog *catalog; /* may grow */
	double hook_cost; /* of a call, at the least */
	uint64_t period; /* of the timer; 0 if there was none */
	bool sees_kernel; /* the timer does */
	uint64_t from, to; /* samples outside are left out; 0 is no bound */
	/* Samples get no frames that these would have left out. The first may be NULL. */
	struct filter *filter;
	uint32_t depth;
	bool needs_outer_call;
	bool only_hides; /* the filter leaves out functions, but never what they call */
};

/* Time off the CPU by the thread's own choice. */
struct waiting {
	uint64_t total;
	uint64_t self;
};

/* What it learns of a function in one task, it applies in all. For one thread. */
struct own_times;

struct own_times *own_times_new(const struct own_times_options *options);
/* Finish its sinks first. */
void own_times_free(struct own_times *own);
DEFINE_AUTO(own_times_free, struct own_times *)

/* The samples before an event must be in the reader by the time that the event comes. */
struct event_sink *own_times_sink(struct own_times *own, struct sample_reader *samples,
				  struct event_sink *next);
/*
 * For a task that has gone on with no event: takes all its samples, and passes on the time that it
 * has reached as an empty note. Gives that moment by the clock.
 */
uint64_t own_times_catch_up(struct event_sink *sink);

struct waiting own_times_waiting(const struct own_times *own, uint32_t function);
