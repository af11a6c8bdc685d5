#include "utils/record/kernel/queues.h"

void queue_forget(struct thread_queue *queue, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (queue->records.items[i].kind == PERF_TICK)
			free(queue->records.items[i].tick.stack);
	}
	VEC_REMOVE_FIRST(&queue->records, count);
}

void queue_free(struct thread_queue *queue)
{
	queue_forget(queue, queue->records.count);
	VEC_FREE(&queue->records);
	free(queue);
}

void queues_free(struct thread_queues *queues)
{
	MAP_FOR_EACH (entry, &queues->by_tid)
		queue_free(queue_at(&entry->value));
	map_free(&queues->by_tid);
	VEC_FREE(&queues->fresh);
	VEC_FREE(&queues->excuses);
}

struct thread_queue *queue_of(struct thread_queues *queues, int32_t tid)
{
	uint64_t *known = map_at(&queues->by_tid, (uint32_t)tid);

	if (!*known)
		*known = (uintptr_t)NEW(struct thread_queue);
	return queue_at(known);
}

/* A thread that moved while the buffers were read may have had a later record read before. */
void queue_add(struct thread_queue *queue, struct perf_record record)
{
	perf_record_vec *records = &queue->records;
	size_t place = records->count;

	VEC_PUSH(records, record);
	for (; place && records->items[place - 1].time > record.time; place--)
		records->items[place] = records->items[place - 1];
	records->items[place] = record;
}

void queues_excuse(struct thread_queues *queues, int32_t tid, uint64_t start_ns, uint64_t end_ns)
{
	pthread_mutex_lock(&queues->lock);
	VEC_PUSH(&queues->excuses, { .time = start_ns, .tid = tid, .kind = EXCUSE_BEGINS });
	VEC_PUSH(&queues->excuses, { .time = end_ns, .tid = tid, .kind = EXCUSE_ENDS });
	pthread_mutex_unlock(&queues->lock);
}

static int compare_records(const void *a, const void *b)
{
	return COMPARE(((const struct perf_record *)a)->time,
		       ((const struct perf_record *)b)->time);
}

void queues_collect(struct thread_queues *queues)
{
	queues->known_until = trace_clock_ticks(queues->clock);
	double share = queues->log ? perf_log_read(queues->log, &queues->fresh) : 0;

	pthread_mutex_lock(&queues->lock);
	VEC_APPEND(&queues->fresh, queues->excuses.items, queues->excuses.count);
	queues->excuses.count = 0;
	pthread_mutex_unlock(&queues->lock);
	if (!queues->fresh.count)
		return;
	struct clock_point now = trace_clock_point(queues->clock);
	double rate = trace_clock_ticks_per_ns(queues->clock);

	queues->fullest = MAX(queues->fullest, share);
	VEC_SORT(&queues->fresh, compare_records);
	VEC_FOR_EACH (record, &queues->fresh) {
		double age_ns = (double)(int64_t)(now.ns - record->time);

		record->time = now.ticks - (uint64_t)(int64_t)(age_ns * rate);
		if (record->kind != PERF_WAKING || map_find(&queues->by_tid, (uint32_t)record->tid))
			queue_add(queue_of(queues, record->tid), *record);
	}
	queues->fresh.count = 0;
}
