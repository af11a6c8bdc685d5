#include "utils/trace/uftrace/task_records.h"

#include <xxhash.h>

#include "utils/trace/source.h"

uint64_t trace_session_of(const struct trace *trace, const struct task *task)
{
	return task->session ?:
			       XXH3_64bits_withSeed(&task->process, sizeof(task->process),
						    trace_first_ns(trace));
}

static int by_time(const void *left, const void *right)
{
	const struct task_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->id, b->id) ?: COMPARE(a->kind, b->kind);
}

static void add_records_of(const struct trace *trace, uint32_t index, task_record_vec *out)
{
	const struct task *task = &trace->catalog->tasks.items[index];
	uint64_t time = trace_task_summary(trace, index).first_ns;

	if (task->tid == task->pid && task->is_forked) {
		VEC_PUSH(out, { .kind = TASK_RECORD_FORK,
				.time = time,
				.id = task->pid,
				.owner = task->parent_pid });
		return;
	}
	if (task->tid == task->pid)
		VEC_PUSH(out, { .kind = TASK_RECORD_SESSION,
				.time = time,
				.id = task->pid,
				.session = trace_session_of(trace, task),
				.program = trace->catalog->modules.items[task->executable].path });
	VEC_PUSH(out,
		 { .kind = TASK_RECORD_THREAD, .time = time, .id = task->tid, .owner = task->pid });
}

void trace_task_records(const struct trace *trace, task_record_vec *out)
{
	if (trace->is_from_uftrace) {
		VEC_APPEND(out, trace->uftrace_tasks.items, trace->uftrace_tasks.count);
		return;
	}
	for (uint32_t task = 0; task < trace->catalog->tasks.count; task++)
		add_records_of(trace, task, out);
	VEC_SORT(out, by_time);
}
