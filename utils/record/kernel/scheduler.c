#include "utils/record/kernel/scheduler.h"

#include <errno.h>
#include <pthread.h>

#include "utils/base/log.h"
#include "utils/base/map.h"
#include "utils/trace/event_buffer.h"

/* By this age, no earlier event of a note's task is still on its way. */
#define PATIENCE_NS (500 * NS_PER_MS)

/* Further kinds of record, which become no notes. */
enum { EXCUSE_BEGINS = NOTE_KINDS, EXCUSE_ENDS };

struct thread_notes {
	switch_record_vec queue; /* in order, and with times in ticks */
	struct merger *merger; /* NULL if the thread is not traced, or not yet */
};

struct scheduler {
	const struct trace_clock *clock;
	struct switch_log *log;
	bool wants_preemption;
	struct map threads; /* tid -> struct thread_notes */
	uint64_t known_until; /* these two are in ticks */
	uint64_t next_sweep;
	double fullest;
	switch_record_vec fresh;
	byte_vec note;
	struct event_buffer out;
	pthread_mutex_t lock; /* for the rest */
	switch_record_vec excuses;
};

struct merger {
	struct event_sink sink;
	struct event_sink *next;
	struct scheduler *scheduler;
	struct catalog *catalog;
	uint32_t task;
	struct thread_notes *thread; /* NULL once another has taken over */
	size_t taken; /* from the front of its queue */
	uint64_t time; /* of the last that was passed on */
	bool has_started;
	bool is_off_cpu;
	bool is_excused;
};

struct scheduler *scheduler_new(pid_t pid, const struct filter_options *options,
				const struct trace_clock *clock)
{
	if (options->no_event || clock->kind == SESSION_CLOCK_NONE)
		return NULL;
	struct switch_log *log = switch_log_open(pid, clock->posix_clock, !options->no_sched);

	if (!log) {
		log_verbose("no scheduler events: perf_event_open: %s", strerror(errno));
		return NULL;
	}
	struct scheduler *scheduler = NEW(struct scheduler);

	scheduler->clock = clock;
	scheduler->log = log;
	scheduler->wants_preemption = !options->no_sched_preempt;
	pthread_mutex_init(&scheduler->lock, NULL);
	return scheduler;
}

static void thread_free(struct thread_notes *thread)
{
	VEC_FREE(&thread->queue);
	free(thread);
}

void scheduler_free(struct scheduler *scheduler)
{
	MAP_FOR_EACH (entry, &scheduler->threads)
		thread_free((struct thread_notes *)(uintptr_t)entry->value);
	map_free(&scheduler->threads);
	switch_log_close(scheduler->log);
	VEC_FREE(&scheduler->fresh);
	VEC_FREE(&scheduler->excuses);
	VEC_FREE(&scheduler->note);
	event_buffer_free(&scheduler->out);
	free(scheduler);
}

static struct thread_notes *thread_of(struct scheduler *scheduler, int32_t tid)
{
	uint64_t *known = map_at(&scheduler->threads, (uint32_t)tid);

	if (!*known)
		*known = (uintptr_t)NEW(struct thread_notes);
	return (struct thread_notes *)(uintptr_t)*known;
}

static int compare_records(const void *a, const void *b)
{
	return COMPARE(((const struct switch_record *)a)->time,
		       ((const struct switch_record *)b)->time);
}

/* A thread that moved while the buffers were read may have had a later record read before. */
static void enqueue(switch_record_vec *queue, struct switch_record record)
{
	size_t place = queue->count;

	VEC_PUSH(queue, record);
	for (; place && queue->items[place - 1].time > record.time; place--)
		queue->items[place] = queue->items[place - 1];
	queue->items[place] = record;
}

uint64_t scheduler_now(const struct scheduler *scheduler)
{
	return trace_clock_ns(scheduler->clock);
}

void scheduler_excuse_wait(struct scheduler *scheduler, int32_t tid, uint64_t since)
{
	pthread_mutex_lock(&scheduler->lock);
	VEC_PUSH(&scheduler->excuses, { .time = since, .tid = tid, .kind = EXCUSE_BEGINS });
	VEC_PUSH(&scheduler->excuses,
		 { .time = scheduler_now(scheduler) + 1, .tid = tid, .kind = EXCUSE_ENDS });
	pthread_mutex_unlock(&scheduler->lock);
}

static void collect(struct scheduler *scheduler)
{
	scheduler->known_until = trace_clock_ticks(scheduler->clock);
	double share = switch_log_read(scheduler->log, &scheduler->fresh);

	pthread_mutex_lock(&scheduler->lock);
	VEC_APPEND(&scheduler->fresh, scheduler->excuses.items, scheduler->excuses.count);
	scheduler->excuses.count = 0;
	pthread_mutex_unlock(&scheduler->lock);
	if (!scheduler->fresh.count)
		return;
	struct clock_point now = trace_clock_point(scheduler->clock);
	double rate = trace_clock_ticks_per_ns(scheduler->clock);

	scheduler->fullest = MAX(scheduler->fullest, share);
	VEC_SORT(&scheduler->fresh, compare_records);
	VEC_FOR_EACH (record, &scheduler->fresh) {
		double age_ns = (double)(int64_t)(now.ns - record->time);

		record->time = now.ticks - (uint64_t)(int64_t)(age_ns * rate);
		enqueue(&thread_of(scheduler, record->tid)->queue, *record);
	}
	scheduler->fresh.count = 0;
}

static const struct switch_record *next_record(const struct merger *merger)
{
	const struct thread_notes *thread = merger->thread;

	return thread && merger->taken < thread->queue.count ? &thread->queue.items[merger->taken] :
							       NULL;
}

static bool has_record_before(const struct merger *merger, uint64_t time)
{
	const struct switch_record *record = next_record(merger);

	return record && record->time < time;
}

static void forget_taken(struct merger *merger)
{
	if (merger->taken)
		VEC_REMOVE_FIRST(&merger->thread->queue, merger->taken);
	merger->taken = 0;
}

static void add(struct merger *merger, struct event event, struct payload payload)
{
	merger->time = event.time = MAX(merger->time, event.time);
	event_buffer_add(&merger->scheduler->out, event, payload);
}

static bool is_wanted(const struct merger *merger, const struct switch_record *record)
{
	bool is_excused = merger->is_excused || (record < &VEC_LAST(&merger->thread->queue) &&
						 record[1].kind == EXCUSE_BEGINS);

	switch (record->kind) {
	case NOTE_SCHED_OUT:
		return !is_excused;
	case NOTE_SCHED_PREEMPTED:
		return !is_excused && merger->scheduler->wants_preemption;
	case NOTE_SCHED_IN:
		return merger->is_off_cpu;
	default:
		return record->kind < NOTE_KINDS;
	}
}

static void add_note(struct merger *merger, const struct switch_record *record)
{
	byte_vec *note = &merger->scheduler->note;

	if (record->kind == EXCUSE_BEGINS || record->kind == EXCUSE_ENDS)
		merger->is_excused = record->kind == EXCUSE_BEGINS;
	if (!is_wanted(merger, record))
		return;
	note->count = 0;
	payload_put_note(note, record->kind);
	if (record->kind == NOTE_TASK_NAME) {
		payload_put_string(note, record->name);
		catalog_rename_task(merger->catalog, merger->task, record->name);
	} else {
		merger->is_off_cpu =
			record->kind != NOTE_SCHED_IN && record->kind != NOTE_TASK_EXIT;
	}
	payload_put_number(note, record->cpu);
	add(merger, (struct event){ .time = record->time, .kind = EVENT_NOTE },
	    (struct payload){ note->items, note->count });
}

static void add_notes_before(struct merger *merger, uint64_t time)
{
	for (; has_record_before(merger, time); merger->taken++)
		add_note(merger, next_record(merger));
}

static void pass_on(struct merger *merger)
{
	struct event_buffer *out = &merger->scheduler->out;
	struct event_batch batch = event_buffer_batch(out);

	forget_taken(merger);
	if (batch.count)
		merger->next->consume(merger->next, &batch);
	event_buffer_clear(out);
}

/* What came before an exit is of an earlier thread with the same tid. */
static void add_early_notes(struct merger *merger, uint64_t time)
{
	size_t first = 0;

	for (; has_record_before(merger, time); merger->taken++) {
		if (next_record(merger)->kind == NOTE_TASK_EXIT)
			first = merger->taken + 1;
	}
	merger->taken -= MIN(merger->taken - first, EARLY_NOTE_LIMIT);
	add_notes_before(merger, time);
}

/* Nearly every batch has no note among its events, and is passed on with no copy. */
static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct merger *merger = CONTAINER_OF(sink, struct merger, sink);

	if (!batch->count)
		return;
	uint64_t first = batch->events[0].time, last = batch->events[batch->count - 1].time;

	if (last > merger->scheduler->known_until)
		collect(merger->scheduler);
	if (!merger->has_started) {
		merger->has_started = true;
		add_early_notes(merger, first);
		pass_on(merger);
	}
	if (first >= merger->time && !has_record_before(merger, last)) {
		merger->time = last;
		merger->next->consume(merger->next, batch);
		return;
	}
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];

		add_notes_before(merger, event.time);
		/*
		 * No call returns while its thread is off the processor, so the guess is too early.
		 */
		if (event.kind == EVENT_EXIT_ESTIMATED && merger->is_off_cpu && next_record(merger))
			add_notes_before(merger, next_record(merger)->time + 1);
		add(merger, event, event_payload(batch, event));
	}
	pass_on(merger);
}

static void finish(struct event_sink *sink)
{
	struct merger *merger = CONTAINER_OF(sink, struct merger, sink);

	collect(merger->scheduler);
	if (merger->has_started)
		add_notes_before(merger, UINT64_MAX);
	pass_on(merger);
	if (merger->thread)
		merger->thread->merger = NULL;
	merger->next->finish(merger->next);
	free(merger);
}

struct event_sink *scheduler_sink(struct scheduler *scheduler, struct catalog *catalog,
				  uint32_t task, struct event_sink *next)
{
	struct thread_notes *thread = thread_of(scheduler, catalog->tasks.items[task].tid);
	struct merger *merger = NEW(struct merger);

	*merger = (struct merger){ .sink = { consume, finish },
				   .next = next,
				   .scheduler = scheduler,
				   .catalog = catalog,
				   .task = task,
				   .thread = thread };
	if (thread->merger)
		thread->merger->thread = NULL;
	thread->merger = merger;
	return &merger->sink;
}

/* Whether its records are worth keeping for a first event that has yet to come. */
static bool may_yet_start(const struct thread_notes *thread)
{
	return thread->queue.count && thread->queue.count <= EARLY_NOTE_LIMIT &&
	       VEC_LAST(&thread->queue).kind != NOTE_TASK_EXIT;
}

/* Threads that make no events would otherwise pile up notes. */
static void sweep(struct scheduler *scheduler, uint64_t before)
{
	AUTO_VEC u64_vec unused = { 0 };

	MAP_FOR_EACH (entry, &scheduler->threads) {
		struct thread_notes *thread = (struct thread_notes *)(uintptr_t)entry->value;
		struct merger discarder = { .thread = thread };

		if (thread->merger && thread->merger->has_started) {
			add_notes_before(thread->merger, before);
			pass_on(thread->merger);
			continue;
		}
		if (may_yet_start(thread))
			continue;
		while (has_record_before(&discarder, before))
			discarder.taken++;
		forget_taken(&discarder);
		if (!thread->merger && !thread->queue.count) {
			VEC_PUSH(&unused, entry->key);
			thread_free(thread);
		}
	}
	VEC_FOR_EACH (tid, &unused)
		map_remove(&scheduler->threads, *tid);
}

double scheduler_advance(struct scheduler *scheduler, uint64_t ticks)
{
	collect(scheduler);
	if (ticks >= scheduler->next_sweep) {
		uint64_t patience =
			(uint64_t)(PATIENCE_NS * trace_clock_ticks_per_ns(scheduler->clock));

		sweep(scheduler, ticks - MIN(ticks, patience));
		scheduler->next_sweep = ticks + patience / 2;
	}
	double fullest = scheduler->fullest;

	scheduler->fullest = 0;
	return fullest;
}

uint64_t scheduler_exit_time(struct scheduler *scheduler, int32_t tid, uint32_t task)
{
	const struct thread_notes *thread = thread_of(scheduler, tid);

	if (!thread->merger || thread->merger->task != task)
		return 0;
	collect(scheduler);
	VEC_FOR_EACH (record, &thread->queue) {
		if (record->kind == NOTE_TASK_EXIT)
			return record->time;
	}
	return 0;
}

uint64_t scheduler_lost_records(const struct scheduler *scheduler)
{
	return switch_log_lost(scheduler->log);
}
