/* What the kernel's scheduler did to a trace's threads, whatever the selection options hide. */
#pragma once

#include "utils/trace/payload.h"

struct scheduler_record {
	uint64_t time;
	int32_t tid;
	uint32_t cpu; /* NO_INDEX if the trace does not say */
	enum note_kind kind;
	const char *name; /* for NOTE_TASK_NAME; lasts as long as the trace */
};

struct trace;
typedef VEC(struct scheduler_record) scheduler_record_vec;

/* Fills an empty `out`, by time. It may walk the trace, so not from within a walk. */
struct error *trace_scheduler_records(struct trace *trace, scheduler_record_vec *out);
