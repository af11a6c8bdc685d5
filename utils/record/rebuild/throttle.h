/* Finds the functions that are too short and frequent to be worth timing. */
#pragma once

#include "utils/record/clock.h"
#include "utils/record/rebuild/counted_arcs.h"
#include "utils/trace/event.h"
#include "utils/trace/samples/sample.h"

/* Set the first six fields, and zero the rest. */
struct throttle {
	const struct catalog *catalog;
	const struct trace_clock *clock;
	void (*take)(void *context, uint32_t task, const struct sample *sample);
	/* Optional. With it, a task may count a function's calls from the very first. */
	void (*take_first_call)(void *context, uint32_t task, uint32_t function, uint64_t time);
	void *context;
	bool leaves_notes; /* where a function's calls stop being shown */

	VEC(struct throttled_function) functions;
	VEC(struct throttled_arc) arcs;
	double ticks_per_ns;
	uint64_t counted_calls;
	struct map counters; /* task -> struct counters */
	struct counted_arcs counted;
	size_t heirs; /* see counters.c for these two */
	uint8_t *heat;
};

void throttle_free(struct throttle *throttle);
/* Learns from the events that it passes on. */
struct event_sink *throttle_sink(struct throttle *throttle, struct event_sink *next);
/*
 * Whether the calls along the arc should be counted from now on, as calls by `caller`. With
 * `is_direct` the call lies in the caller's own code, and so can have no other.
 */
bool throttle_wants_counted(const struct throttle *throttle, uint32_t arc, uint32_t caller,
			    bool is_direct);
