/* How a trace's images, threads and children began, in the terms of uftrace's task.txt. */
#pragma once

#include "utils/trace/trace.h"

struct task_record {
	enum { TASK_RECORD_SESSION, TASK_RECORD_THREAD, TASK_RECORD_FORK } kind;
	uint64_t time;
	int32_t id; /* of the process or thread */
	int32_t owner; /* a thread's process, or a child's parent */
	uint64_t session;
	const char *program; /* of a session; lasts as long as the trace */
};

typedef VEC(struct task_record) task_record_vec;

/* Fills an empty `out`. Those of uftrace's traces are as stored, and ours are by time. */
void trace_task_records(const struct trace *trace, task_record_vec *out);

/* An id for the image that a task which is not forked starts. */
uint64_t trace_session_of(const struct trace *trace, const struct task *task);
