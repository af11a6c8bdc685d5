#include "utils/explain/outliers.h"

#include <fnmatch.h>

#include "utils/trace/payload.h"

#define LEAST_CALLS 20
#define LEAST_FACTOR 20
#define LEAST_NS NS_PER_MS

struct frame {
	uint64_t start;
	uint64_t excused; /* the task's, by then */
	uint32_t function;
};

struct tally {
	uint64_t calls;
	uint64_t total_ns;
	uint64_t longest_ns;
	uint64_t excused_ns; /* in that call */
	struct found_call longest;
};

struct finder {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct catalog *catalog;
	struct tally *tallies; /* by function */
	VEC(struct frame) frames;
	uint32_t task;
	uint64_t excused;
	uint64_t off_since; /* while it is off the processor with an excuse; else 0 */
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
	self->excused += self->off_since ? time - self->off_since : 0;
	bool is_excused =
		kind == NOTE_SCHED_PREEMPTED || (kind == NOTE_SCHED_OUT && may_wait_for_work(top));
	self->off_since = is_excused ? time : 0;
}

static void close_frame(struct finder *self, struct event event)
{
	struct frame frame = VEC_POP(&self->frames);
	struct tally *tally = &self->tallies[frame.function];
	uint64_t ns = event.time - frame.start;
	tally->calls++;
	tally->total_ns += ns;
	if (LIKELY(ns <= tally->longest_ns))
		return;
	tally->longest_ns = ns;
	tally->excused_ns = event.kind == EVENT_LEFT_OPEN ? ns : self->excused - frame.excused;
	tally->longest =
		(struct found_call){ frame.start, event.time, self->task, frame.function, false };
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct finder *self = CONTAINER_OF(sink, struct finder, sink);
	VEC_RESERVE(&self->frames, self->frames.count + batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		if (event_opens(event))
			self->frames.items[self->frames.count++] =
				(struct frame){ event.time, self->excused,
						self->catalog->arcs.items[event.arc].function };
		else if (LIKELY(event.kind != EVENT_NOTE))
			close_frame(self, event);
		else
			take_note(self, note_kind_of(event_payload(batch, event)), event.time);
	}
}

static void finish(struct event_sink *sink)
{
	(void)sink;
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct finder *self = CONTAINER_OF(visitor, struct finder, visitor);
	self->task = task;
	self->off_since = 0;
	return &self->sink;
}

static void merge_namesakes(struct tally *tallies, const struct selection *selection)
{
	AUTO_STRING_MAP struct string_map firsts = { 0 };
	for (uint32_t i = 0; i < selection->catalog->functions.count; i++) {
		if (!tallies[i].calls)
			continue;
		uint64_t *place =
			&string_map_at(&firsts, names_function(selection->names, i))->value;
		*place = *place ?: i + 1;
		struct tally *first = &tallies[*place - 1], *other = &tallies[i];
		if (first == other)
			continue;
		uint64_t calls = first->calls + other->calls;
		uint64_t total_ns = first->total_ns + other->total_ns;
		if (other->longest_ns > first->longest_ns)
			*first = *other;
		first->calls = calls;
		first->total_ns = total_ns;
		other->calls = 0;
	}
}

static uint64_t length_of(const struct outlier *outlier)
{
	return outlier->slowest.end - outlier->slowest.start;
}

static int compare_outliers(const void *left, const void *right)
{
	const struct outlier *a = left, *b = right;
	return COMPARE(length_of(b), length_of(a)) ?:
		       COMPARE(a->slowest.function, b->slowest.function);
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
			   length_of(outlier) >= length_of(&incidents.items[i]) / 10 * 9) {
			out->items[i] = *outlier;
		}
	}
}

struct error *outliers_find(struct selection *selection, size_t limit, outlier_vec *out)
{
	const struct catalog *catalog = selection->catalog;
	AUTO_FREE struct tally *tallies = NEW_ARRAY(struct tally, catalog->functions.count);
	AUTO_VEC outlier_vec all = { 0 };
	struct finder finder = { .visitor.open_task = open_task,
				 .sink = { consume, finish },
				 .catalog = catalog,
				 .tallies = tallies };
	struct error *error = selection_walk(selection, WALK_BY_TASK, &finder.visitor);
	VEC_FREE(&finder.frames);
	merge_namesakes(tallies, selection);
	for (const struct tally *tally = tallies; tally < tallies + catalog->functions.count;
	     tally++) {
		if (tally->calls < LEAST_CALLS || tally->longest_ns < LEAST_NS ||
		    tally->excused_ns > tally->longest_ns / 2)
			continue;
		uint64_t usual_ns = (tally->total_ns - tally->longest_ns) / (tally->calls - 1);
		if (tally->longest_ns / LEAST_FACTOR > usual_ns)
			VEC_PUSH(&all, { tally->longest, tally->calls, usual_ns });
	}
	VEC_SORT(&all, compare_outliers);
	out->count = 0;
	keep_one_for_each_incident(catalog, &all, limit, out);
	VEC_SORT(out, compare_outliers);
	return error;
}
