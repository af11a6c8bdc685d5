#include "utils/explain/outliers.h"

#include <fnmatch.h>

#include "utils/explain/absences.h"
#include "utils/trace/payload.h"

#define LEAST_CALLS 20
#define LEAST_FACTOR 20
#define LEAST_NS NS_PER_MS

struct frame {
	uint64_t start;
	uint64_t idle_ns; /* the task's, by then */
	uint64_t calls; /* of its name, by then */
	uint32_t function;
};

struct tally {
	uint64_t calls;
	uint64_t total_ns;
	uint64_t longest_ns;
	uint64_t own_ns; /* what that call is to blame for */
	struct found_call longest;
};

struct finder {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct selection *selection;
	const struct catalog *catalog;
	uint32_t *name_of; /* by function: an index into `tallies` */
	struct tally *tallies;
	VEC(struct frame) frames;
	uint32_t task;
	struct absences absences;
	uint64_t idle_ns;
	uint64_t idle_since; /* or 0 */
};

/* Where no library call is open, it is not known what the thread waits for. */
static bool may_wait_for_work(const struct function *function)
{
	static const char *const names[] = { "*poll*",	   "*select",	 "accept*", "read",
					     "__read_chk", "*recv*",	 "*wait*",  "*join*",
					     "pause",	   "sigsuspend", "syscall", "*get*",
					     "*scanf",	   "sys_futex" };
	for (size_t i = 0; i < COUNT_OF(names) && function->library; i++)
		if (!fnmatch(names[i], function->name, 0))
			return true;
	return !function->library;
}

static void take_note(struct finder *self, enum note_kind kind, uint64_t time)
{
	if (!note_is_switch(kind) || !self->frames.count)
		return;
	const struct function *top =
		&self->catalog->functions.items[VEC_LAST(&self->frames).function];
	self->idle_ns += self->idle_since ? time - self->idle_since : 0;
	self->idle_since = kind == NOTE_SCHED_OUT && may_wait_for_work(top) ? time : 0;
}

/* A call that holds others of its name is long for that reason. */
static uint64_t own_time_of(const struct finder *self, const struct frame *frame, struct event end)
{
	uint64_t ns = end.time - frame->start;
	if (ns < LEAST_NS || end.kind == EVENT_LEFT_OPEN ||
	    self->idle_ns - frame->idle_ns > ns / 2 ||
	    self->tallies[self->name_of[frame->function]].calls != frame->calls + 1)
		return 0;
	return ns - absences_sum(&self->absences, USE_PREEMPTED, frame->start, end.time) -
	       absences_sum(&self->absences, USE_TRACER, frame->start, end.time);
}

static void open_frame(struct finder *self, struct event event)
{
	uint32_t function = self->catalog->arcs.items[event.arc].function;
	self->frames.items[self->frames.count++] =
		(struct frame){ event.time, self->idle_ns,
				self->tallies[self->name_of[function]].calls, function };
}

static void close_frame(struct finder *self, struct event event)
{
	const struct frame *frame = &VEC_POP(&self->frames);
	struct tally *tally = &self->tallies[self->name_of[frame->function]];
	uint64_t ns = event.time - frame->start;
	tally->calls++;
	tally->total_ns += ns;
	if (LIKELY(ns <= tally->longest_ns))
		return;
	tally->longest_ns = ns;
	tally->own_ns = own_time_of(self, frame, event);
	tally->longest = (struct found_call){ frame->start, event.time, self->task,
					      .function = frame->function };
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct finder *self = CONTAINER_OF(sink, struct finder, sink);
	VEC_RESERVE(&self->frames, self->frames.count + batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		if (event_opens(event))
			open_frame(self, event);
		else if (LIKELY(event.kind != EVENT_NOTE))
			close_frame(self, event);
		else
			take_note(self, note_kind_of(event_payload(batch, event)), event.time);
	}
}

static void finish(struct event_sink *sink)
{
	VEC_FREE(&CONTAINER_OF(sink, struct finder, sink)->absences.all);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct finder *self = CONTAINER_OF(visitor, struct finder, visitor);
	self->task = task;
	self->idle_since = 0;
	self->absences = absences_load(self->selection->trace, task, 0, UINT64_MAX);
	return &self->sink;
}

static uint32_t *number_names(const struct selection *selection)
{
	uint32_t *numbers = NEW_ARRAY(uint32_t, selection->catalog->functions.count);
	AUTO_STRING_MAP struct string_map names = { 0 };
	for (uint32_t i = 0; i < selection->catalog->functions.count; i++) {
		const struct string_map_entry *name =
			string_map_at(&names, names_function(selection->names, i));
		numbers[i] = (uint32_t)(name - names.entries.items);
	}
	return numbers;
}

static int compare_outliers(const void *left, const void *right)
{
	const struct outlier *a = left, *b = right;
	return COMPARE(b->own_ns, a->own_ns) ?: COMPARE(a->slowest.function, b->slowest.function);
}

/* It lies inside that, or one of them is likely to have waited for the other. */
static bool is_part_of(const struct found_call *call, const struct found_call *longer)
{
	uint64_t from = MAX(call->start, longer->start), to = MIN(call->end, longer->end);
	return from < to &&
	       (call->task == longer->task || to - from >= (longer->end - longer->start) / 10 * 9);
}

/* Of calls inside each other, the innermost of the program's own that has nearly all the time. */
static void keep_one_for_each_incident(const struct catalog *catalog, const outlier_vec *all,
				       size_t limit, outlier_vec *out)
{
	AUTO_VEC outlier_vec incidents = { 0 };
	VEC_FOR_EACH (outlier, all) {
		const struct function *function =
			&catalog->functions.items[outlier->slowest.function];
		size_t i = 0;
		while (i < incidents.count &&
		       !is_part_of(&outlier->slowest, &incidents.items[i].slowest))
			i++;
		if (i == incidents.count && i < limit) {
			VEC_PUSH(&incidents, *outlier);
			VEC_PUSH(out, *outlier);
		} else if (i < incidents.count && *function->name && !function->library &&
			   outlier->own_ns >= incidents.items[i].own_ns / 10 * 9) {
			out->items[i] = *outlier;
		}
	}
}

struct error *outliers_find(struct selection *selection, size_t limit, outlier_vec *out)
{
	const struct catalog *catalog = selection->catalog;
	AUTO_FREE struct tally *tallies = NEW_ARRAY(struct tally, catalog->functions.count);
	AUTO_VEC outlier_vec all = { 0 };
	AUTO_FREE uint32_t *name_of = number_names(selection);
	struct finder finder = { .selection = selection,
				 .name_of = name_of,
				 .visitor.open_task = open_task,
				 .sink = { consume, finish },
				 .catalog = catalog,
				 .tallies = tallies };
	struct error *error = selection_walk(selection, WALK_BY_TASK, &finder.visitor);
	VEC_FREE(&finder.frames);
	for (const struct tally *tally = tallies; tally < tallies + catalog->functions.count;
	     tally++) {
		if (tally->calls < LEAST_CALLS || tally->own_ns < LEAST_NS)
			continue;
		uint64_t usual_ns = (tally->total_ns - tally->longest_ns) / (tally->calls - 1);
		if (tally->own_ns / LEAST_FACTOR > usual_ns)
			VEC_PUSH(&all, { tally->longest, tally->own_ns, tally->calls, usual_ns });
	}
	VEC_SORT(&all, compare_outliers);
	out->count = 0;
	keep_one_for_each_incident(catalog, &all, limit, out);
	VEC_SORT(out, compare_outliers);
	return error;
}
