/*
 * Merges the scheduler's records (perf_log.h) into the tasks' events, as notes. The kernel has
 * logged all that a thread went through before its latest event, so a note waits only for the next
 * event of its task, and no event waits for a note. Ticks and absences go to a listener, likewise
 * before the events that follow them. System calls become calls, inside the innermost that is open.
 */
#pragma once

#include "utils/record/clock.h"
#include "utils/record/kernel/perf_log.h"
#include "utils/trace/samples/sample.h"

struct scheduler;

/* Embed it in the listener's own state. Times are in ticks of the clock. */
struct scheduler_listener {
	void (*take_tick)(struct scheduler_listener *listener, uint32_t task,
			  const struct perf_record *tick);
	void (*take_absence)(struct scheduler_listener *listener, uint32_t task,
			     const struct sample *absence);
	/* Whether it is libmcount that makes this PERF_SYSTEM_CALL. */
	bool (*is_for_tracing)(struct scheduler_listener *listener, const struct perf_record *call);
	/* Gives a task to a thread that runs but makes no events, or else NO_INDEX. */
	uint32_t (*adopt)(struct scheduler_listener *listener, const struct perf_record *tick,
			  size_t tick_count);
};

struct scheduler_options {
	const struct trace_clock *clock;
	struct perf_log *log; /* taken over; with none, only waits for the recorder are known */
	struct scheduler_listener *listener;
	/* Which notes the tasks get. */
	bool of_threads, of_switches, of_preemption;
};

struct scheduler *scheduler_new(const struct scheduler_options *options);
/* Finish its sinks first. */
void scheduler_free(struct scheduler *scheduler);

/*
 * It takes over from any earlier sink for the same thread, as after an exec, and renames the task
 * when the thread takes a name.
 */
struct event_sink *scheduler_sink(struct scheduler *scheduler, struct catalog *catalog,
				  uint32_t task, struct event_sink *next);
/*
 * Call it after each round of draining, with the time at which the round began. Gives the most that
 * perf_log_read() gave in the round.
 */
double scheduler_advance(struct scheduler *scheduler, uint64_t ticks);

/*
 * The recorder has been answering a thread since `since`, so its waiting then is not the program's.
 * Any thread may call these two. Let the waiting thread go on only afterwards.
 */
uint64_t scheduler_now(const struct scheduler *scheduler);
void scheduler_excuse_wait(struct scheduler *scheduler, int32_t tid, uint64_t since);
/* The same for a wait between two times in ticks, from the draining thread. */
void scheduler_excuse_stall(struct scheduler *scheduler, int32_t tid, uint64_t start, uint64_t end);

/* When a task whose sink is not finished yet exited, in ticks; 0 after an exec, or if unknown. */
uint64_t scheduler_exit_time(struct scheduler *scheduler, int32_t tid, uint32_t task);

/*
 * While tracing is off, the kernel need not follow the threads. Call these on the thread that
 * opened the log. Every thread has to be switched out and in between the second and its next event.
 */
void scheduler_pause(struct scheduler *scheduler);
void scheduler_resume(struct scheduler *scheduler);

/* For threads that outlive the recording: those that are blocked have waited until now. */
void scheduler_end_waits(struct scheduler *scheduler);
/* Passes on the last ticks of threads that have no sink. */
void scheduler_flush(struct scheduler *scheduler);
uint64_t scheduler_lost_records(const struct scheduler *scheduler);
