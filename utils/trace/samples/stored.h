/* The samples of a trace that is open for reading, and the walk that applies them. */
#pragma once

#include "utils/trace/samples/own_times.h"
#include "utils/trace/walk.h"

/* False for uftrace's traces, for those with no times, for those of release 0.1.0, and for a
 * snapshot that has dropped samples of its calls. */
bool trace_has_own_times(const struct trace *trace);
/* With the catalog, the hooks' cost, the timer's period and a snapshot's start filled in. */
struct own_times_options trace_own_times_options(const struct trace *trace);
struct sample_reader trace_samples(const struct trace *trace, uint32_t task);

/* As trace_walk() by task, but on the program's own clock, and with the tasks that only ran. */
struct error *trace_walk_own_times(struct trace *trace, struct walk_options options,
				   struct own_times *own, struct walk_visitor *visitor);

/* Calls that a throttled recording has no events for. */
struct counted_calls {
	uint32_t task;
	uint32_t caller; /* a function, or NO_INDEX */
	uint32_t arc;
	uint64_t count;
};

typedef VEC(struct counted_calls) counted_calls_vec;

/* Appends those of the threads in `limits`, each task, caller and arc once. */
void trace_counted_calls(const struct trace *trace, const struct walk_limits *limits,
			 counted_calls_vec *out);
uint64_t trace_counted_call_count(const struct trace *trace);
