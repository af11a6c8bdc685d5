#include "utils/record/kernel/scheduler.h"

#include <pthread.h>

#include "utils/base/map.h"
#include "utils/record/kernel/system_calls.h"
#include "utils/trace/event_buffer.h"

/* By this age, no earlier event of a note's task is still on its way. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* More than the two clocks disagree by. */
#define SKEW_TICKS 10000

/* Further kinds of record, which become no notes. */
enum { EXCUSE_BEGINS = PERF_KINDS, EXCUSE_ENDS };

struct thread_notes {
	perf_record_vec queue; /* in order, and with times in ticks */
	struct merger *merger; /* NULL if the thread is not traced, or not yet */
	uint32_t adopted_task, last_task; /* + 1, or 0 */
};

struct scheduler {
	struct scheduler_options options;
	struct map threads; /* tid -> struct thread_notes */
	uint64_t known_until; /* these two are in ticks */
	uint64_t next_sweep;
	double fullest;
	perf_record_vec fresh;
	byte_vec note;
	struct kernel_names names;
	struct event_buffer out;
	pthread_mutex_t lock; /* for the rest */
	perf_record_vec excuses;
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
	struct sample absence; /* that has not ended yet; its time is 0 if there is none */
	struct perf_record late_name; /* given to the thread while it is off the CPU */
	struct perf_record waking; /* of its latest wait; its time is 0 if there was none */
	uint32_t system_call; /* the arc + 1 of the one that it is in, or 0 */
	int32_t system_call_number;
	bool has_started;
	bool is_off_cpu; /* as far as its notes say */
	bool is_switched_out;
	bool is_excused;
};

struct scheduler *scheduler_new(const struct scheduler_options *options)
{
	struct scheduler *scheduler = NEW(struct scheduler);

	scheduler->options = *options;
	pthread_mutex_init(&scheduler->lock, NULL);
	return scheduler;
}

static void forget_records(perf_record_vec *queue, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (queue->items[i].kind == PERF_TICK)
			free(queue->items[i].tick.stack);
	}
	if (count)
		VEC_REMOVE_FIRST(queue, count);
}

static void thread_free(struct thread_notes *thread)
{
	forget_records(&thread->queue, thread->queue.count);
	VEC_FREE(&thread->queue);
	free(thread);
}

void scheduler_free(struct scheduler *scheduler)
{
	MAP_FOR_EACH (entry, &scheduler->threads)
		thread_free((struct thread_notes *)(uintptr_t)entry->value);
	map_free(&scheduler->threads);
	if (scheduler->options.log)
		perf_log_close(scheduler->options.log);
	VEC_FREE(&scheduler->fresh);
	VEC_FREE(&scheduler->excuses);
	VEC_FREE(&scheduler->note);
	kernel_names_free(&scheduler->names);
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
	return COMPARE(((const struct perf_record *)a)->time,
		       ((const struct perf_record *)b)->time);
}

/* A thread that moved while the buffers were read may have had a later record read before. */
static void enqueue(perf_record_vec *queue, struct perf_record record)
{
	size_t place = queue->count;

	VEC_PUSH(queue, record);
	for (; place && queue->items[place - 1].time > record.time; place--)
		queue->items[place] = queue->items[place - 1];
	queue->items[place] = record;
}

uint64_t scheduler_now(const struct scheduler *scheduler)
{
	return trace_clock_ns(scheduler->options.clock);
}

void scheduler_excuse_wait(struct scheduler *scheduler, int32_t tid, uint64_t since)
{
	pthread_mutex_lock(&scheduler->lock);
	VEC_PUSH(&scheduler->excuses, { .time = since, .tid = tid, .kind = EXCUSE_BEGINS });
	VEC_PUSH(&scheduler->excuses,
		 { .time = scheduler_now(scheduler) + 1, .tid = tid, .kind = EXCUSE_ENDS });
	pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_excuse_stall(struct scheduler *scheduler, int32_t tid, uint64_t start, uint64_t end)
{
	perf_record_vec *queue = &thread_of(scheduler, tid)->queue;

	enqueue(queue, (struct perf_record){ .time = start, .kind = EXCUSE_BEGINS });
	enqueue(queue, (struct perf_record){ .time = MAX(start, end - 1), .kind = EXCUSE_ENDS });
}

static void collect(struct scheduler *scheduler)
{
	scheduler->known_until = trace_clock_ticks(scheduler->options.clock);
	double share = scheduler->options.log ?
			       perf_log_read(scheduler->options.log, &scheduler->fresh) :
			       0;

	pthread_mutex_lock(&scheduler->lock);
	VEC_APPEND(&scheduler->fresh, scheduler->excuses.items, scheduler->excuses.count);
	scheduler->excuses.count = 0;
	pthread_mutex_unlock(&scheduler->lock);
	if (!scheduler->fresh.count)
		return;
	struct clock_point now = trace_clock_point(scheduler->options.clock);
	double rate = trace_clock_ticks_per_ns(scheduler->options.clock);

	scheduler->fullest = MAX(scheduler->fullest, share);
	VEC_SORT(&scheduler->fresh, compare_records);
	VEC_FOR_EACH (record, &scheduler->fresh) {
		double age_ns = (double)(int64_t)(now.ns - record->time);

		record->time = now.ticks - (uint64_t)(int64_t)(age_ns * rate);
		if (record->kind != PERF_WAKING ||
		    map_find(&scheduler->threads, (uint32_t)record->tid))
			enqueue(&thread_of(scheduler, record->tid)->queue, *record);
	}
	scheduler->fresh.count = 0;
}

static const struct perf_record *next_record(const struct merger *merger)
{
	const struct thread_notes *thread = merger->thread;

	return thread && merger->taken < thread->queue.count ? &thread->queue.items[merger->taken] :
							       NULL;
}

static bool has_record_before(const struct merger *merger, uint64_t time)
{
	const struct perf_record *record = next_record(merger);

	return record && record->time < time;
}

static void forget_taken(struct merger *merger)
{
	if (merger->taken)
		forget_records(&merger->thread->queue, merger->taken);
	merger->taken = 0;
}

static void add(struct merger *merger, struct event event, struct payload payload)
{
	merger->time = event.time = MAX(merger->time, event.time);
	event_buffer_add(&merger->scheduler->out, event, payload);
}

static bool is_wanted(const struct merger *merger, const struct perf_record *record)
{
	const struct scheduler_options *options = &merger->scheduler->options;
	bool is_excused = merger->is_excused || (record < &VEC_LAST(&merger->thread->queue) &&
						 record[1].kind == EXCUSE_BEGINS);

	switch (record->kind) {
	case NOTE_SCHED_OUT:
		return !is_excused && options->of_switches;
	case NOTE_SCHED_PREEMPTED:
		return !is_excused && options->of_preemption;
	case NOTE_SCHED_IN:
		return merger->is_off_cpu;
	default:
		return record->kind < NOTE_KINDS && options->of_threads;
	}
}

static void add_note(struct merger *merger, const struct perf_record *record)
{
	byte_vec *note = &merger->scheduler->note;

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

/* Waiting before its first event is no call's. */
static void end_absence(struct merger *merger, uint64_t time)
{
	struct scheduler_listener *listener = merger->scheduler->options.listener;
	struct sample *absence = &merger->absence;

	absence->amount = time - absence->time;
	if (absence->time && absence->time < time && merger->has_started)
		listener->take_absence(listener, merger->task, absence);
	absence->time = 0;
}

static void begin_absence(struct merger *merger, enum sample_kind kind, uint64_t time)
{
	merger->absence = (struct sample){ .time = time, .item = NO_INDEX, .kind = kind };
}

/* A thread goes to sleep a little before the recorder answers it, and wakes a little after. */
static void follow_absences(struct merger *merger, const struct perf_record *record)
{
	struct scheduler_listener *listener = merger->scheduler->options.listener;

	switch (record->kind) {
	case PERF_TICK:
		if (!merger->is_excused)
			listener->take_tick(listener, merger->task, record);
		break;
	case NOTE_SCHED_OUT:
	case NOTE_SCHED_PREEMPTED:
	case NOTE_SCHED_IN:
		merger->is_switched_out = record->kind != NOTE_SCHED_IN;
		if (!merger->is_excused && merger->is_switched_out)
			begin_absence(merger,
				      record->kind == NOTE_SCHED_OUT ? SAMPLE_WAIT :
								       SAMPLE_PREEMPTION,
				      record->time);
		else if (!merger->is_excused)
			end_absence(merger, record->time);
		break;
	case EXCUSE_BEGINS:
		merger->is_excused = true;
		begin_absence(merger, SAMPLE_STALL, merger->absence.time ?: record->time);
		break;
	case EXCUSE_ENDS:
		merger->is_excused = false;
		if (!merger->is_switched_out)
			end_absence(merger, record->time);
		break;
	default:
		break;
	}
}

/* With no `result` if its return was not seen. */
static void end_system_call(struct merger *merger, uint64_t time, enum event_kind kind,
			    const int64_t *result)
{
	byte_vec *payload = &merger->scheduler->note;

	if (!merger->system_call)
		return;
	payload->count = 0;
	if (result)
		system_call_put_result(payload, *result);
	add(merger, (struct event){ time, merger->system_call - 1, kind, 0 },
	    (struct payload){ payload->items, payload->count });
	merger->system_call = 0;
}

static void follow_system_calls(struct merger *merger, const struct perf_record *record)
{
	struct scheduler *scheduler = merger->scheduler;
	struct scheduler_listener *listener = scheduler->options.listener;

	if (record->kind == NOTE_TASK_EXIT)
		end_system_call(merger, record->time, EVENT_EXIT, NULL);
	if (record->kind != PERF_SYSTEM_CALL && record->kind != PERF_SYSTEM_RETURN)
		return;
	merger->waking.time = 0;
	/* rt_sigreturn comes back with no number, and with whatever it has restored for a result.
	 */
	if (record->kind == PERF_SYSTEM_RETURN && record->call.number == merger->system_call_number)
		end_system_call(merger, record->time, EVENT_EXIT, &record->call.result);
	end_system_call(merger, record->time,
			record->call.number < 0 ? EVENT_EXIT : EVENT_EXIT_ESTIMATED, NULL);
	if (record->kind == PERF_SYSTEM_RETURN || !merger->has_started ||
	    listener->is_for_tracing(listener, record))
		return;
	merger->system_call_number = record->call.number;
	merger->system_call =
		1 + system_call_arc(&scheduler->names, merger->catalog, record->call.number);
	add(merger, (struct event){ record->time, merger->system_call - 1, EVENT_ENTER, 0 },
	    (struct payload){ 0 });
}

static const char *name_of_waker(const struct merger *merger, int32_t tid)
{
	const uint64_t *known = map_find(&merger->scheduler->threads, (uint32_t)tid);
	const struct thread_notes *thread = known ? (struct thread_notes *)(uintptr_t)*known : NULL;

	if (thread && thread->last_task)
		return merger->catalog->tasks.items[thread->last_task - 1].name;
	return tid ? kernel_thread_name(&merger->scheduler->names, tid) : "";
}

static void add_waker(struct merger *merger, uint64_t time)
{
	struct scheduler *scheduler = merger->scheduler;
	byte_vec *note = &scheduler->note;

	note->count = 0;
	payload_put_note(note, NOTE_WOKEN);
	payload_put_number(note, merger->waking.waker);
	payload_put_string(note, name_of_waker(merger, merger->waking.waker));
	payload_put_number(note, (int64_t)((double)(time - merger->waking.time) /
					   trace_clock_ticks_per_ns(scheduler->options.clock)));
	add(merger, (struct event){ .time = time, .kind = EVENT_NOTE },
	    (struct payload){ note->items, note->count });
}

/* Any note shows readers that the thread runs, so a name that another gives it waits for that. */
static void take_record(struct merger *merger, const struct perf_record *record)
{
	bool has_woken = record->kind == NOTE_SCHED_IN && merger->waking.time &&
			 merger->absence.kind == SAMPLE_WAIT;

	follow_absences(merger, record);
	follow_system_calls(merger, record);
	/* A wake-up may come while the thread is still on its way to sleep. */
	if (record->kind == PERF_WAKING)
		merger->waking = *record;
	if (!is_wanted(merger, record))
		return;
	if (record->kind == NOTE_TASK_NAME && merger->is_switched_out && merger->is_off_cpu) {
		catalog_rename_task(merger->catalog, merger->task, record->name);
		merger->late_name = *record;
		return;
	}
	add_note(merger, record);
	if (has_woken)
		add_waker(merger, record->time);
	if (record->kind == NOTE_SCHED_IN)
		merger->waking.time = 0;
	if (merger->late_name.time && !merger->is_off_cpu) {
		add_note(merger, &merger->late_name);
		merger->late_name.time = 0;
	}
}

static void add_notes_before(struct merger *merger, uint64_t time)
{
	for (; has_record_before(merger, time); merger->taken++)
		take_record(merger, next_record(merger));
}

/* No event comes from inside a system call, so either it is a guess or the clocks disagree. */
static void leave_system_call(struct merger *merger, struct event event)
{
	uint64_t limit = event.kind == EVENT_EXIT_ESTIMATED ? UINT64_MAX : event.time + SKEW_TICKS;

	for (; merger->system_call && has_record_before(merger, limit) &&
	       next_record(merger)->kind != PERF_SYSTEM_CALL;
	     merger->taken++)
		take_record(merger, next_record(merger));
	end_system_call(merger, event.time, EVENT_EXIT_ESTIMATED, NULL);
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
		add_early_notes(merger, first);
		merger->has_started = true;
		pass_on(merger);
	}
	if (first >= merger->time && !has_record_before(merger, last) && !merger->system_call) {
		merger->time = last;
		merger->next->consume(merger->next, batch);
		return;
	}
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];

		add_notes_before(merger, event.time);
		if (merger->system_call)
			leave_system_call(merger, event);
		/*
		 * No call returns while its thread is off the processor, so the guess is too early.
		 */
		if (event.kind == EVENT_EXIT_ESTIMATED && merger->is_switched_out &&
		    next_record(merger))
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
	thread->last_task = task + 1;
	return &merger->sink;
}

/* Whether its records are worth keeping for a first event that has yet to come. */
static bool may_yet_start(const struct thread_notes *thread)
{
	return thread->queue.count && thread->queue.count <= EARLY_NOTE_LIMIT &&
	       VEC_LAST(&thread->queue).kind != NOTE_TASK_EXIT;
}

static void pass_lone_ticks(struct scheduler *scheduler, struct thread_notes *thread, size_t count)
{
	struct scheduler_listener *listener = scheduler->options.listener;
	const struct perf_record *records = thread->queue.items;
	const struct perf_record *tick = NULL;
	size_t ticks = 0;

	for (size_t i = 0; i < count && !thread->adopted_task; i++) {
		ticks += records[i].kind == PERF_TICK;
		tick = records[i].kind == PERF_TICK ? &records[i] : tick;
	}
	if (tick)
		thread->adopted_task = listener->adopt(listener, tick, ticks) + 1;
	for (size_t i = 0; i < count && thread->adopted_task; i++) {
		if (records[i].kind == PERF_TICK)
			listener->take_tick(listener, thread->adopted_task - 1, &records[i]);
		else if (records[i].kind == NOTE_TASK_EXIT)
			thread->adopted_task = 0;
	}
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
		if (before < UINT64_MAX && may_yet_start(thread))
			continue;
		while (has_record_before(&discarder, before))
			discarder.taken++;
		pass_lone_ticks(scheduler, thread, discarder.taken);
		forget_taken(&discarder);
		if (!thread->merger && !thread->queue.count && !thread->adopted_task) {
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
		uint64_t patience = (uint64_t)(PATIENCE_NS *
					       trace_clock_ticks_per_ns(scheduler->options.clock));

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

void scheduler_pause(struct scheduler *scheduler)
{
	if (scheduler->options.log)
		perf_log_enable_all(false);
}

static void tell_traced_threads(struct scheduler *scheduler, struct perf_record record)
{
	record.time = trace_clock_ticks(scheduler->options.clock);
	MAP_FOR_EACH (entry, &scheduler->threads) {
		struct thread_notes *thread = (struct thread_notes *)(uintptr_t)entry->value;

		if (thread->merger)
			enqueue(&thread->queue, record);
	}
}

/* One tick stands for those that were missed, and tells readers that the gap is no work. */
void scheduler_resume(struct scheduler *scheduler)
{
	if (!scheduler->options.log)
		return;
	tell_traced_threads(scheduler, (struct perf_record){ .kind = PERF_TICK });
	perf_log_enable_all(true);
}

void scheduler_end_waits(struct scheduler *scheduler)
{
	tell_traced_threads(scheduler, (struct perf_record){ .kind = NOTE_SCHED_IN });
}

void scheduler_flush(struct scheduler *scheduler)
{
	collect(scheduler);
	sweep(scheduler, UINT64_MAX);
}

uint64_t scheduler_lost_records(const struct scheduler *scheduler)
{
	return scheduler->options.log ? perf_log_lost(scheduler->options.log) : 0;
}
