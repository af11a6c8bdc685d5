/* What a task's samples say of its time: when the program did not run, and what the hooks took. */
#pragma once

#include "utils/trace/trace.h"

enum time_use { USE_RUNNING, USE_WAITING, USE_PREEMPTED, USE_TRACER, USE_COUNT };

struct absence {
	uint64_t to;
	uint64_t from;
	enum time_use use;
};

struct absences {
	VEC(struct absence) all; /* in order, and apart */
	uint64_t ticks, ticks_in_hooks; /* of the timer, in the stretch */
	bool has_switches; /* anywhere in the task */
};

/* Those that reach into the stretch. None for a trace with no samples. Free `all`. */
struct absences absences_load(const struct trace *trace, uint32_t task, uint64_t from, uint64_t to);
/* How much of the time from `from` to `to` they give to that use. */
uint64_t absences_sum(const struct absences *absences, enum time_use use, uint64_t from,
		      uint64_t to);
