/* How far a trace and its tasks reach, and how much of that a walk takes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum trace_state {
	TRACE_WHOLE,
	TRACE_GROWING, /* its recorder is still running */
	TRACE_CUT, /* its recorder was killed or ran out of space, or the files are damaged */
};

struct task_summary {
	uint64_t first_ns; /* of its first and last events; 0 if it has none */
	uint64_t last_ns;
	uint64_t born_ns; /* when it was first seen, if that is before first_ns; else 0 */
	uint64_t events;
	uint64_t calls;
	uint64_t bytes; /* that its events take on disk */
};

/*
 * What the walk leaves out before the filter sees it, mostly without reading it. They are exact, so
 * a result never depends on where chunks begin. Zeroed limits leave out no call.
 */
struct walk_limits {
	/* Keep this many levels of frames, and the notes directly inside them. */
	uint32_t depth;
	/*
	 * Leave out earlier events, except those that opened the frames still open then. These come
	 * first, with their true times but without payloads.
	 */
	uint64_t from_ns;
	/* Leave out later events. Frames open then are closed by EVENT_LEFT_OPEN at this time. */
	uint64_t to_ns;
	const int32_t *tids; /* keep only these threads, if there are any */
	size_t tid_count;
	/*
	 * Give all the scheduler's notes, and as notes: even those outside any call and outside
	 * their task's summary, and even under TRACE_SCHEDULE_AS_CALLS.
	 */
	bool all_notes;
};

static inline bool walk_limits_have_thread(const struct walk_limits *limits, int32_t tid)
{
	bool is_listed = !limits->tid_count;

	for (size_t i = 0; i < limits->tid_count; i++)
		is_listed |= limits->tids[i] == tid;
	return is_listed;
}

static inline bool walk_limits_have_time(const struct walk_limits *limits, uint64_t ns)
{
	return ns >= limits->from_ns && (!limits->to_ns || ns <= limits->to_ns);
}
