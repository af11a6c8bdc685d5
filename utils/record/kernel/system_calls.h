/* System calls as the functions of a module of their own, for -k. */
#pragma once

#include "utils/record/kernel/perf_log.h"
#include "utils/trace/catalog.h"
#include "utils/trace/event.h"

/* The one that a thread is in. Zeroed to begin with. */
struct system_call {
	bool is_open;
	int32_t number;
	uint32_t arc;
};

/* Gives the entry for a PERF_SYSTEM_CALL. `arcs` is the recording's, and empty to begin with. */
struct event system_call_begin(struct system_call *call, const struct perf_record *record,
			       struct catalog *catalog, struct map *arcs);

static inline bool system_call_is_ended_by(const struct system_call *call,
					   const struct perf_record *record)
{
	return call->is_open &&
	       (record->kind == PERF_SYSTEM_CALL || record->kind == PERF_SYSTEM_RETURN ||
		record->kind == NOTE_TASK_EXIT);
}

/* Gives the exit for such a record, and replaces `result`, which stays empty if none was seen. */
struct event system_call_end(struct system_call *call, const struct perf_record *record,
			     byte_vec *result);
/* Gives an estimated exit. */
struct event system_call_abandon(struct system_call *call, uint64_t time);
