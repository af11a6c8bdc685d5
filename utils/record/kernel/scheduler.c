#include "utils/record/kernel/scheduler.h"

#include "utils/record/kernel/queues.h"
#include "utils/record/kernel/system_calls.h"
#include "utils/record/kernel/wakers.h"
#include "utils/trace/event_buffer.h"

/* By this age, no earlier event of a note's task is still on its way. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* More than the two clocks disagree by. */
#define SKEW_TICKS 10000

struct scheduler {
	struct scheduler_options options;
	struct thread_queues queues;
	uint64_t next_sweep; /* in ticks */
	byte_vec note;
	struct map system_call_arcs;
	struct waker_names waker_names;
	struct event_buffer out;
};

struct merger {
	struct event_sink sink;
	struct event_sink *next;
	struct scheduler *scheduler;
	struct catalog *catalog;
	uint32_t task;
	struct thread_queue *thread; /* NULL once another has taken over */
	size_t taken; /* from the front of its queue */
	uint64_t time; /* of the last that was passed on */
	struct sample absence; /* that has not ended yet; its time is 0 if there is none */
	struct perf_record late_name; /* given to the thread while it is off the CPU */
	struct wake_up wake_up;
	struct system_call system_call;
	bool has_started;
	bool is_off_cpu; /* as far as its notes say */
	bool is_switched_out;
	bool is_excused;
};

struct scheduler *scheduler_new(const struct scheduler_options *options)
{
	struct scheduler *scheduler = NEW(struct scheduler);

	scheduler->options = *options;
	scheduler->queues = (struct thread_queues){ options->clock, options->log,
						    .lock = PTHREAD_MUTEX_INITIALIZER };
	return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
	queues_free(&scheduler->queues);
	if (scheduler->options.log)
		perf_log_close(scheduler->options.log);
	VEC_FREE(&scheduler->note);
	map_free(&scheduler->system_call_arcs);
	waker_names_free(&scheduler->waker_names);
	event_buffer_free(&scheduler->out);
	free(scheduler);
}

uint64_t scheduler_now(const struct scheduler *scheduler)
{
	return trace_clock_ns(scheduler->options.clock);
}

void scheduler_excuse_wait(struct scheduler *scheduler, int32_t tid, uint64_t since)
{
	queues_excuse(&scheduler->queues, tid, since, scheduler_now(scheduler) + 1);
}

void scheduler_excuse_stall(struct scheduler *scheduler, int32_t tid, uint64_t start, uint64_t end)
{
	struct thread_queue *queue = queue_of(&scheduler->queues, tid);

	queue_add(queue, (struct perf_record){ .time = start, .kind = EXCUSE_BEGINS });
	queue_add(queue, (struct perf_record){ .time = MAX(start, end - 1), .kind = EXCUSE_ENDS });
}

static const struct perf_record *next_record(const struct merger *merger)
{
	const struct thread_queue *thread = merger->thread;

	return thread && merger->taken < thread->records.count ?
		       &thread->records.items[merger->taken] :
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
		queue_forget(merger->thread, merger->taken);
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
	bool is_excused = merger->is_excused || (record < &VEC_LAST(&merger->thread->records) &&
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
	add(merger, (struct event){ .time = record->time, .kind = EVENT_NOTE }, payload_of(note));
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

static void follow_system_calls(struct merger *merger, const struct perf_record *record)
{
	struct scheduler *scheduler = merger->scheduler;
	struct scheduler_listener *listener = scheduler->options.listener;

	if (system_call_is_ended_by(&merger->system_call, record)) {
		struct event exit = system_call_end(&merger->system_call, record, &scheduler->note);

		add(merger, exit, payload_of(&scheduler->note));
	}
	if (record->kind == PERF_SYSTEM_CALL && merger->has_started &&
	    !listener->is_for_tracing(listener, record))
		add(merger,
		    system_call_begin(&merger->system_call, record, merger->catalog,
				      &scheduler->system_call_arcs),
		    (struct payload){ 0 });
}

static void add_waker(struct merger *merger, uint64_t time)
{
	struct scheduler *scheduler = merger->scheduler;

	wake_up_put_note(merger->wake_up, time, &scheduler->queues, merger->catalog,
			 &scheduler->waker_names, &scheduler->note);
	add(merger, (struct event){ .time = time, .kind = EVENT_NOTE },
	    payload_of(&scheduler->note));
}

/* Any note shows readers that the thread runs, so a name that another gives it waits for that. */
static void take_record(struct merger *merger, const struct perf_record *record)
{
	bool has_woken = record->kind == NOTE_SCHED_IN && merger->wake_up.time &&
			 merger->absence.kind == SAMPLE_WAIT;

	follow_absences(merger, record);
	follow_system_calls(merger, record);
	wake_up_follow(&merger->wake_up, record);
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
		merger->wake_up.time = 0;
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

	for (; merger->system_call.is_open && has_record_before(merger, limit) &&
	       next_record(merger)->kind != PERF_SYSTEM_CALL;
	     merger->taken++)
		take_record(merger, next_record(merger));
	if (merger->system_call.is_open)
		add(merger, system_call_abandon(&merger->system_call, event.time),
		    (struct payload){ 0 });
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

	if (last > merger->scheduler->queues.known_until)
		queues_collect(&merger->scheduler->queues);
	if (!merger->has_started) {
		add_early_notes(merger, first);
		merger->has_started = true;
		pass_on(merger);
	}
	if (first >= merger->time && !has_record_before(merger, last) &&
	    !merger->system_call.is_open) {
		merger->time = last;
		merger->next->consume(merger->next, batch);
		return;
	}
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];

		add_notes_before(merger, event.time);
		if (merger->system_call.is_open)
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

	queues_collect(&merger->scheduler->queues);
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
	struct thread_queue *thread = queue_of(&scheduler->queues, catalog->tasks.items[task].tid);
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
static bool may_yet_start(const struct thread_queue *thread)
{
	return thread->records.count && thread->records.count <= EARLY_NOTE_LIMIT &&
	       VEC_LAST(&thread->records).kind != NOTE_TASK_EXIT;
}

static void pass_lone_ticks(struct scheduler *scheduler, struct thread_queue *thread, size_t count)
{
	struct scheduler_listener *listener = scheduler->options.listener;
	const struct perf_record *records = thread->records.items;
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

	MAP_FOR_EACH (entry, &scheduler->queues.by_tid) {
		struct thread_queue *thread = queue_at(&entry->value);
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
		if (!thread->merger && !thread->records.count && !thread->adopted_task) {
			VEC_PUSH(&unused, entry->key);
			queue_free(thread);
		}
	}
	VEC_FOR_EACH (tid, &unused)
		map_remove(&scheduler->queues.by_tid, *tid);
}

double scheduler_advance(struct scheduler *scheduler, uint64_t ticks)
{
	queues_collect(&scheduler->queues);
	if (ticks >= scheduler->next_sweep) {
		uint64_t patience = (uint64_t)(PATIENCE_NS *
					       trace_clock_ticks_per_ns(scheduler->options.clock));

		sweep(scheduler, ticks - MIN(ticks, patience));
		scheduler->next_sweep = ticks + patience / 2;
	}
	double fullest = scheduler->queues.fullest;

	scheduler->queues.fullest = 0;
	return fullest;
}

uint64_t scheduler_exit_time(struct scheduler *scheduler, int32_t tid, uint32_t task)
{
	const struct thread_queue *thread = queue_of(&scheduler->queues, tid);

	if (!thread->merger || thread->merger->task != task)
		return 0;
	queues_collect(&scheduler->queues);
	VEC_FOR_EACH (record, &thread->records) {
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
	MAP_FOR_EACH (entry, &scheduler->queues.by_tid) {
		struct thread_queue *thread = queue_at(&entry->value);

		if (thread->merger)
			queue_add(thread, record);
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
	queues_collect(&scheduler->queues);
	sweep(scheduler, UINT64_MAX);
}

uint64_t scheduler_lost_records(const struct scheduler *scheduler)
{
	return scheduler->options.log ? perf_log_lost(scheduler->options.log) : 0;
}
