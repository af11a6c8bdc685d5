/*
 * What the kernel's scheduler does to a process and its descendants, from perf_event_open(). There
 * is a buffer for each processor, so records are in order only among those of one.
 */
#pragma once

#include <sys/types.h>

#include "utils/trace/payload.h"

#define TASK_NAME_SIZE 16

struct switch_record {
	uint64_t time; /* in nanoseconds */
	int32_t tid;
	uint16_t cpu;
	uint8_t kind; /* an enum note_kind, for which note_is_from_scheduler() */
	char name[TASK_NAME_SIZE]; /* for NOTE_TASK_NAME */
};

typedef VEC(struct switch_record) switch_record_vec;

struct switch_log;

/*
 * Follows `pid`, or for 0 the children that this thread starts, from their next exec on. Without
 * `wants_switches` it logs only starts, names and exits. NULL, with errno set, if the system
 * forbids it.
 */
struct switch_log *switch_log_open(pid_t pid, int posix_clock, bool wants_switches);
void switch_log_close(struct switch_log *log);

/* Appends what is new. Gives the share of its buffer that the busiest processor had filled. */
double switch_log_read(struct switch_log *log, switch_record_vec *records);
/* How many records found their buffer full. */
uint64_t switch_log_lost(const struct switch_log *log);
