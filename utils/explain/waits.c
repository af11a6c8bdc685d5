/* Gathers the notes of a trace into waits and releases, and pairs them up. */
#include "utils/explain/waits.h"

#include <inttypes.h>

#include "utils/base/by_address.h"
#include "utils/trace/walk.h"

/* How many releases outside a wait are looked at for one that bears on it. */
#define RELEASE_SEARCH_LIMIT 64
/* Tail calls may lie between a caller and libc. */
#define CALLER_SEARCH_LIMIT 6

struct open_wait {
	size_t index;
	size_t depth;
};

struct loader {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct waits *waits;
	struct names *names;
	const struct catalog *catalog;
	struct map lock_index; /* a hash, or the next free number after it -> index + 1 */
	struct map caller_index; /* for this task: a path and an address -> index + 1 */
	struct map process_ends;
	uint32_t task;
	uint64_t time; /* of the last lock note, or return to a known place: not from linux:schedule
			*/
	uint64_t asleep_since; /* or 0 */
	u32_vec arcs; /* the open frames */
	u32_vec paths; /* of as many of those as have been asked for */
	VEC(struct open_wait) open; /* a signal's handler may wait too */
};

bool trace_has_locks(const struct trace *trace)
{
	return trace_info(trace, INFO_LOCKS);
}

static bool has_kernel_events(const struct catalog *catalog)
{
	VEC_FOR_EACH (module, &catalog->modules)
		if (!strcmp(module->path, KERNEL_MODULE))
			return true;
	return false;
}

static uint64_t *lock_slot(struct loader *self, uint32_t process, uint64_t address,
			   enum lock_kind kind)
{
	for (uint64_t key = address ^ (uint64_t)process << 44;; key++) {
		uint64_t *slot = map_at(&self->lock_index, key);
		const struct lock *lock = *slot ? &self->waits->locks.items[*slot - 1] : NULL;
		if (!lock ||
		    (lock->address == address && lock->process == process && lock->kind == kind))
			return slot;
	}
}

static uint32_t lock_at(struct loader *self, const struct value *place, enum lock_kind kind)
{
	struct lock lock = { .address = place->number,
			     .process = self->catalog->tasks.items[self->task].process,
			     .kind = kind == LOCK_READ ? LOCK_WRITE : kind };
	uint64_t *slot = lock_slot(self, lock.process, lock.address, lock.kind);
	if (!*slot) {
		bool is_thread = kind == LOCK_THREAD || kind == LOCK_UNKNOWN;
		lock.name = is_thread ? format_string("%" PRIu64, lock.address) :
					lock_place_text(place, self->names);
		VEC_PUSH(&self->waits->locks, lock);
		*slot = self->waits->locks.count;
	}
	return (uint32_t)*slot - 1;
}

/* "" if the traced stack shows it. */
static char *untraced_caller(const struct loader *self, const struct value *caller)
{
	bool is_shown = !caller->number;
	for (size_t i = 1; i <= MIN(self->arcs.count, CALLER_SEARCH_LIMIT); i++) {
		uint32_t index =
			self->catalog->arcs.items[self->arcs.items[self->arcs.count - i]].function;
		const struct function *function = &self->catalog->functions.items[index];
		uint64_t start = catalog_shown_address(self->catalog, index, self->task) -
				 function->hook_offset;
		is_shown |= caller->number - 1 - start < function->size;
	}
	char *text = is_shown ? copy_string("") : lock_place_text(caller, self->names);
	char *offset = strrchr(text, '+');
	/* An offset in hex is into a module, and all that tells one place there from another. */
	if (offset && offset[1] >= '1' && offset[1] <= '9')
		*offset = '\0';
	return text;
}

static struct lock_site site_of(struct loader *self, const struct lock_note *note)
{
	struct waits *waits = self->waits;
	uint32_t path = self->paths.count ? VEC_LAST(&self->paths) : EMPTY_PATH;
	while (self->paths.count < self->arcs.count) {
		uint32_t arc = self->arcs.items[self->paths.count];
		path = paths_child(&waits->paths, path, self->catalog->arcs.items[arc].function);
		VEC_PUSH(&self->paths, path);
	}
	uint64_t *caller = map_at(&self->caller_index, note->caller.number ^ (uint64_t)path << 40);
	if (!*caller) {
		AUTO_FREE char *text = untraced_caller(self, &note->caller);
		const struct string_map_entry *entry = string_map_at(&waits->callers, text);
		*caller = (uint64_t)(entry - waits->callers.entries.items) + 1;
	}
	return (struct lock_site){ path, (uint32_t)*caller - 1 };
}

static void end_wait(struct loader *self, uint64_t time, int error)
{
	struct wait *wait = &self->waits->all.items[VEC_POP(&self->open).index];
	wait->end = MAX(wait->start, time);
	wait->error = error;
}

/* A cancellation or a longjmp leaves a wait with no note. */
static void leave_waits(struct loader *self, size_t depth, uint64_t time)
{
	while (self->open.count && VEC_LAST(&self->open).depth >= depth)
		end_wait(self, time, WAIT_WAS_LEFT);
}

static void begin_wait(struct loader *self, const struct lock_note *note, uint64_t time)
{
	struct waits *waits = self->waits;
	struct value thread = { .number = (uint32_t)note->number };
	struct wait wait = {
		.start = time,
		.task = self->task,
		.lock = lock_at(self, note->kind == LOCK_THREAD ? &thread : &note->object,
				note->kind),
		.mutex = note->mutex.number ? lock_at(self, &note->mutex, LOCK_MUTEX) : NO_INDEX,
		.kind = note->kind,
		.site = site_of(self, note),
		.holder = note->number,
	};
	if (note->flags & LOCK_IS_SHARED) {
		waits->locks.items[wait.lock].is_shared = true;
		if (wait.mutex != NO_INDEX)
			waits->locks.items[wait.mutex].is_shared = true;
	}
	leave_waits(self, self->arcs.count, time);
	VEC_PUSH(&self->open, { waits->all.count, self->arcs.count });
	VEC_PUSH(&waits->all, wait);
}

/* A lock's own notes say more, and an interrupt is no thread to follow. */
static void take_waker_from_kernel(struct loader *self, struct payload note, uint64_t time)
{
	struct value tid, name, ns_before;
	uint64_t start = self->asleep_since;
	self->asleep_since = 0;
	payload_take_note(&note);
	if (!start || self->open.count || !payload_take_value(&note, &tid) || !tid.number ||
	    !payload_take_value(&note, &name) || !payload_take_value(&note, &ns_before))
		return;
	struct wait wait = { .start = start,
			     .end = time,
			     .ready_ns = MIN(ns_before.number, time - start),
			     .task = self->task,
			     .lock = lock_at(self, &tid, LOCK_UNKNOWN),
			     .mutex = NO_INDEX,
			     .kind = LOCK_UNKNOWN,
			     .site = site_of(self, &(struct lock_note){ 0 }),
			     .holder = (int32_t)tid.number };
	struct lock *waker = &self->waits->locks.items[wait.lock];
	waker->thread_name = waker->thread_name ?: lock_place_text(&name, NULL);
	VEC_PUSH(&self->waits->all, wait);
}

static void take_note(struct loader *self, struct payload payload, uint64_t time)
{
	enum note_kind kind = note_kind_of(payload);
	struct lock_note note;
	if (kind == NOTE_GAP)
		leave_waits(self, 0, time);
	else if (kind == NOTE_SCHED_OUT || kind == NOTE_SCHED_PREEMPTED)
		self->asleep_since = kind == NOTE_SCHED_OUT ? time : 0;
	else if (kind == NOTE_WOKEN)
		take_waker_from_kernel(self, payload, time);
	if (!lock_note_read(payload, &note))
		return;
	if (note.step == LOCK_WAIT) {
		begin_wait(self, &note, time);
	} else if (note.step == LOCK_RELEASE) {
		uint32_t lock = lock_at(self, &note.object, note.kind);
		VEC_PUSH(&self->waits->locks.items[lock].releases,
			 { time, self->time, self->task, site_of(self, &note), (uint8_t)note.kind,
			   (uint8_t)note.flags, false });
	} else if (self->open.count) {
		end_wait(self, time, note.number);
	}
	self->time = time;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct loader *self = CONTAINER_OF(sink, struct loader, sink);
	VEC_RESERVE(&self->arcs, self->arcs.count + batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		if (event.kind == EVENT_NOTE) {
			take_note(self, event_payload(batch, event), event.time);
			continue;
		}
		if (event_opens(event)) {
			self->arcs.items[self->arcs.count++] = event.arc;
			continue;
		}
		if (UNLIKELY(self->open.count) && event.kind != EVENT_LEFT_OPEN &&
		    event.kind != EVENT_EXIT_ESTIMATED)
			leave_waits(self, self->arcs.count, event.time);
		self->arcs.count--;
		self->paths.count = MIN(self->paths.count, self->arcs.count);
		if (self->catalog->arcs.items[event.arc].caller_module != NO_INDEX)
			self->time = event.time;
	}
}

static void finish(struct event_sink *sink)
{
	struct loader *self = CONTAINER_OF(sink, struct loader, sink);
	uint32_t process = self->catalog->tasks.items[self->task].process;
	while (self->open.count)
		end_wait(self, *map_at(&self->process_ends, process), WAIT_NEVER_ENDED);
	map_free(&self->caller_index);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct loader *self = CONTAINER_OF(visitor, struct loader, visitor);
	self->task = task;
	self->time = self->asleep_since = self->arcs.count = self->paths.count = 0;
	return &self->sink;
}

static void index_tasks(struct loader *self)
{
	struct waits *waits = self->waits;
	VEC_RESIZE(&waits->next_with_tid, self->catalog->tasks.count);
	for (uint32_t i = (uint32_t)self->catalog->tasks.count; i--;) {
		const struct task *task = &self->catalog->tasks.items[i];
		const uint64_t *later = map_find(&waits->tasks_by_tid, (uint32_t)task->tid);
		waits->next_with_tid.items[i] = later ? (uint32_t)*later : NO_INDEX;
		*map_at(&waits->tasks_by_tid, (uint32_t)task->tid) = i;
		uint64_t *end = map_at(&self->process_ends, task->process);
		*end = MAX(*end, trace_task_summary(waits->trace, i).last_ns);
	}
}

/* A lock that any waiter calls shared is one lock in all the processes that have it there. */
static void join_shared_locks(struct loader *self)
{
	struct waits *waits = self->waits;
	AUTO_FREE uint32_t *joined = NEW_ARRAY(uint32_t, waits->locks.count);
	for (uint32_t i = 0; i < waits->locks.count; i++) {
		struct lock *lock = &waits->locks.items[i];
		uint64_t *slot = lock->is_shared ?
					 lock_slot(self, NO_INDEX, lock->address, lock->kind) :
					 NULL;
		if (slot && !*slot) {
			lock->process = NO_INDEX;
			*slot = i + 1;
		}
	}
	for (uint32_t i = 0; i < waits->locks.count; i++) {
		struct lock *lock = &waits->locks.items[i];
		uint64_t shared = *lock_slot(self, NO_INDEX, lock->address, lock->kind);
		joined[i] = shared ? (uint32_t)shared - 1 : i;
		if (joined[i] == i)
			continue;
		VEC_APPEND(&waits->locks.items[joined[i]].releases, lock->releases.items,
			   lock->releases.count);
		VEC_FREE(&lock->releases);
	}
	VEC_FOR_EACH (wait, &waits->all) {
		wait->lock = joined[wait->lock];
		wait->mutex = wait->mutex == NO_INDEX ? NO_INDEX : joined[wait->mutex];
	}
}

static bool is_late(const struct release *release)
{
	return release->flags & LOCK_IS_LATE;
}

/* One that was under way when the wait began. It is told once its thread gets to that. */
static const struct release *find_late_release(const struct lock *lock, const struct wait *wait)
{
	size_t first = COUNT_BELOW(&lock->releases, wait->start);
	for (size_t i = first; i < MIN(lock->releases.count, first + RELEASE_SEARCH_LIMIT); i++) {
		const struct release *release = &lock->releases.items[i];
		if (is_late(release) && release->since <= wait->start &&
		    release->task != wait->task)
			return release;
	}
	return NULL;
}

/* A signal or a post wakes one thread, so the first to go on takes the first that it could. */
static const struct release *take_waker(struct lock *lock, const struct wait *wait)
{
	size_t first = COUNT_BELOW(&lock->releases, wait->start);
	for (size_t i = first; i < lock->releases.count; i++) {
		struct release *release = &lock->releases.items[i];
		if (release->time > wait->end)
			break;
		if (release->is_taken || is_late(release))
			continue;
		release->is_taken = !(release->flags & LOCK_IS_BROADCAST);
		return release;
	}
	const struct release *late = find_late_release(lock, wait);
	if (late || wait->kind != LOCK_SEMAPHORE)
		return late;
	/* It did not have to wait, and took a post that was made for another. */
	for (size_t i = first; i-- && first - i < RELEASE_SEARCH_LIMIT;) {
		struct release *release = &lock->releases.items[i];
		if (!release->is_taken && !is_late(release)) {
			release->is_taken = true;
			break;
		}
	}
	return NULL;
}

static void find_wakers(struct waits *waits)
{
	struct ending {
		uint64_t time;
		struct wait *wait;
	};
	AUTO_VEC VEC(struct ending) endings = { 0 };
	VEC_FOR_EACH (lock, &waits->locks)
		SORT_BY_ADDRESS(&lock->releases);
	VEC_FOR_EACH (wait, &waits->all)
		if (wait_has_succeeded(wait) && wait->kind > LOCK_WRITE &&
		    wait->kind != LOCK_THREAD)
			VEC_PUSH(&endings, { wait->end, wait });
	SORT_BY_ADDRESS(&endings);
	VEC_FOR_EACH (ending, &endings)
		ending->wait->waker =
			take_waker(&waits->locks.items[ending->wait->lock], ending->wait);
}

struct error *waits_load(struct trace *trace, struct names *names, struct waits **out)
{
	AUTO(waits_free) struct waits *waits = NEW(struct waits);
	struct loader loader = { .visitor.open_task = open_task,
				 .sink = { consume, finish },
				 .waits = waits,
				 .names = names,
				 .catalog = trace_catalog(trace) };
	waits->trace = trace;
	paths_start(&waits->paths);
	index_tasks(&loader);
	struct error *error =
		trace_has_locks(trace) || has_kernel_events(loader.catalog) ?
			trace_walk(trace, &(struct walk_options){ 0 }, &loader.visitor) :
			NULL;
	if (!error) {
		join_shared_locks(&loader);
		find_wakers(waits);
		*out = TAKE(waits);
	}
	map_free(&loader.lock_index);
	map_free(&loader.process_ends);
	VEC_FREE(&loader.arcs);
	VEC_FREE(&loader.paths);
	VEC_FREE(&loader.open);
	return error;
}

void waits_free(struct waits *waits)
{
	VEC_FOR_EACH (lock, &waits->locks) {
		free(lock->name);
		free(lock->thread_name);
		VEC_FREE(&lock->releases);
	}
	VEC_FREE(&waits->locks);
	VEC_FREE(&waits->all);
	paths_free(&waits->paths);
	string_map_free(&waits->callers);
	map_free(&waits->tasks_by_tid);
	VEC_FREE(&waits->next_with_tid);
	free(waits);
}

static void add_hold(const struct waits *waits, const struct wait *wait, uint32_t lock,
		     const struct release *release, hold_vec *holds)
{
	VEC_PUSH(holds, { .from = holds->count ? VEC_LAST(holds).to : wait->start,
			  .to = MIN(release->time, wait->end),
			  .tid = trace_catalog(waits->trace)->tasks.items[release->task].tid,
			  .task = release->task,
			  .lock = lock,
			  .release = release });
}

static void add_unlocks(const struct waits *waits, const struct wait *wait, uint32_t index,
			hold_vec *holds)
{
	const struct lock *lock = &waits->locks.items[index];
	uint64_t from = holds->count ? VEC_LAST(holds).to : wait->start;
	for (size_t i = COUNT_BELOW(&lock->releases, from); i < lock->releases.count; i++) {
		const struct release *release = &lock->releases.items[i];
		if (release->time > wait->end)
			break;
		/* Only the first holder can have missed the waiter, and readers hold up no reader.
		 */
		if (release->task != wait->task && !(is_late(release) && holds->count) &&
		    !(release->kind == LOCK_READ && wait->kind == LOCK_READ))
			add_hold(waits, wait, index, release, holds);
	}
}

/* A thread keeps its id across exec, and ids are used again. */
static uint32_t task_at(const struct waits *waits, int32_t tid, uint64_t time)
{
	const uint64_t *first = map_find(&waits->tasks_by_tid, (uint32_t)tid);
	uint32_t task = first ? (uint32_t)*first : NO_INDEX;
	while (task != NO_INDEX && waits->next_with_tid.items[task] != NO_INDEX &&
	       trace_task_summary(waits->trace, waits->next_with_tid.items[task]).first_ns <= time)
		task = waits->next_with_tid.items[task];
	return task;
}

void waits_holds(const struct waits *waits, const struct wait *wait, hold_vec *holds)
{
	holds->count = 0;
	if (wait->waker) {
		add_hold(waits, wait, wait->lock, wait->waker, holds);
		if (wait->mutex != NO_INDEX)
			add_unlocks(waits, wait, wait->mutex, holds);
	} else if (wait->kind <= LOCK_WRITE) {
		add_unlocks(waits, wait, wait->lock, holds);
		const struct release *late =
			holds->count || !wait_has_succeeded(wait) ?
				NULL :
				find_late_release(&waits->locks.items[wait->lock], wait);
		if (late)
			add_hold(waits, wait, wait->lock, late, holds);
	}
	if (!holds->count && wait->holder)
		VEC_PUSH(holds, { wait->start, wait->end - wait->ready_ns, wait->holder,
				  task_at(waits, wait->holder, wait->start), wait->lock, NULL });
}
