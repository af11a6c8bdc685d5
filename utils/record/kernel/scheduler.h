/*
 * Merges the scheduler's records (switch_log.h) into the tasks' events, as notes. The kernel has
 * logged all that a thread went through before its latest event, so a note waits only for the next
 * event of its task, and no event waits for a note.
 */
#pragma once

#include "utils/record/clock.h"
#include "utils/record/kernel/switch_log.h"
#include "utils/trace/catalog.h"
#include "utils/trace/filter/rules.h"

struct scheduler;

/* `pid` is as for switch_log_open(). NULL if the options want no events, or none are to be had. */
struct scheduler *scheduler_new(pid_t pid, const struct filter_options *options,
				const struct trace_clock *clock);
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
 * switch_log_read() gave in the round.
 */
double scheduler_advance(struct scheduler *scheduler, uint64_t ticks);

/*
 * The recorder has been answering a thread since `since`, so its waiting then is not the program's.
 * Any thread may call these two. Let the waiting thread go on only afterwards.
 */
uint64_t scheduler_now(const struct scheduler *scheduler);
void scheduler_excuse_wait(struct scheduler *scheduler, int32_t tid, uint64_t since);

/* When a task whose sink is not finished yet exited, in ticks; 0 after an exec, or if unknown. */
uint64_t scheduler_exit_time(struct scheduler *scheduler, int32_t tid, uint32_t task);

uint64_t scheduler_lost_records(const struct scheduler *scheduler);
