/* The kernel's records of each thread, in order and with times in ticks, until they are merged. */
#pragma once

#include <pthread.h>

#include "utils/base/map.h"
#include "utils/record/clock.h"
#include "utils/record/kernel/perf_log.h"

/* Further kinds of record, around a wait for the recorder. They become no notes. */
enum { EXCUSE_BEGINS = PERF_KINDS, EXCUSE_ENDS };

struct thread_queue {
	perf_record_vec records;
	struct merger *merger; /* NULL if the thread is not traced, or not yet */
	uint32_t adopted_task, last_task; /* + 1, or 0 */
};

/* Set the first two fields and initialise the lock; zero the rest. */
struct thread_queues {
	const struct trace_clock *clock;
	struct perf_log *log; /* or NULL */
	struct map by_tid;
	uint64_t known_until;
	double fullest; /* the most that perf_log_read() gave since this was zeroed */
	perf_record_vec fresh;
	pthread_mutex_t lock; /* for the rest */
	perf_record_vec excuses;
};

void queues_free(struct thread_queues *queues);
/* Adds it if it is new. */
struct thread_queue *queue_of(struct thread_queues *queues, int32_t tid);
/* For a value of `by_tid`, or NULL. */
static inline struct thread_queue *queue_at(const uint64_t *value)
{
	return value ? (struct thread_queue *)(uintptr_t)*value : NULL;
}

/* Takes in all that has been logged or excused up to now. */
void queues_collect(struct thread_queues *queues);
/* Between two times in nanoseconds. Any thread may call it. */
void queues_excuse(struct thread_queues *queues, int32_t tid, uint64_t start_ns, uint64_t end_ns);

void queue_add(struct thread_queue *queue, struct perf_record record);
void queue_forget(struct thread_queue *queue, size_t count);
void queue_free(struct thread_queue *queue);
