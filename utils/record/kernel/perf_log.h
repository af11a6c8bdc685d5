/*
 * What the kernel's scheduler does to a process and its descendants, and where a timer finds them,
 * from perf_event_open(). There is a buffer for each processor, so records are in order only among
 * those of one.
 */
#pragma once

#include <sys/types.h>

#include "utils/trace/payload.h"

#define TASK_NAME_SIZE 16

/* Further kinds of record. The last three come of tracepoints. */
enum { PERF_TICK = NOTE_KINDS, PERF_SYSTEM_CALL, PERF_SYSTEM_RETURN, PERF_WAKING, PERF_KINDS };

/* How much of the stack a tick may bring. */
#define TICK_STACK_WORDS 128

struct perf_record {
	uint64_t time; /* in nanoseconds */
	int32_t tid;
	uint16_t cpu;
	uint8_t kind; /* an enum note_kind, for which note_is_from_scheduler(); or one above */
	union {
		char name[TASK_NAME_SIZE]; /* for NOTE_TASK_NAME */
		struct {
			uint64_t address; /* in the program, even if the thread is in the kernel */
			uint64_t *
				stack; /* to free; NULL, or its words from the top, padded with 0 */
			int32_t pid;
		} tick;
		struct {
			uint64_t address; /* in the program, at the call */
			int64_t result; /* at the return */
			int32_t number;
			int32_t pid;
		} call;
		int32_t waker; /* of `tid`; 0 for an interrupt */
	};
};

typedef VEC(struct perf_record) perf_record_vec;

struct perf_log;

struct perf_log_options {
	int posix_clock;
	bool wants_switches; /* besides starts, names and exits */
	uint64_t tick_period_ns; /* of time on the CPU; 0 for no timer */
	bool wants_stacks;
	unsigned link_register; /* if not 0, its value comes before the stack's words */
	uint64_t tag_bits; /* cleared in those, since they are no part of a return address */
	const u32_vec
		*running; /* processes to follow from now on, in the place of `pid`; or NULL */
};

/*
 * Follows `pid`, or for 0 the children that this thread starts, from their next exec on. NULL, with
 * errno set, if the system forbids it.
 */
struct perf_log *perf_log_open(pid_t pid, const struct perf_log_options *options);
/* One with no events yet. */
struct perf_log *perf_log_new(void);

struct tracepoint {
	uint32_t id;
	uint8_t kind; /* of its records */
	/* A call's number and result; or whom a wake-up is for, and the flags of its context. */
	struct tracepoint_field {
		uint32_t offset, size;
	} fields[2];
};

/* `pid` is as above, or -1 for every process at once. False, with errno set, if that fails. */
bool perf_log_add_tracepoint(struct perf_log *log, const struct tracepoint *tracepoint, pid_t pid,
			     const struct perf_log_options *options);
void perf_log_close(struct perf_log *log);
/* Stops or restarts every log that the calling thread has opened. */
void perf_log_enable_all(bool is_enabled);

/* Appends what is new. Gives the share of its buffer that the busiest processor had filled. */
double perf_log_read(struct perf_log *log, perf_record_vec *records);
/* Above this many ticks a second, the kernel might drop some. */
uint64_t perf_log_highest_rate(void);
bool perf_log_ticks_in_kernel(const struct perf_log *log);
/* How many records found their buffer full. */
uint64_t perf_log_lost(const struct perf_log *log);
