/* The times at which tracing was switched on, off or finished, which hold for every task. */
#include "utils/trace/filter/filter.h"
#include "utils/trace/filter/state.h"

#define FLIPS_KEPT ((size_t)4096)

enum tracing tracing_after(uint32_t action_flags)
{
	if (action_flags & ACTION_FINISH)
		return TRACING_FINISHED;
	return action_flags & ACTION_TRACE_OFF ? TRACING_OFF : TRACING_ON;
}

void timeline_add(struct timeline *timeline, uint64_t time, enum tracing tracing)
{
	VEC_PUSH(&timeline->switches,
		 (struct tracing_switch){ time, timeline->added_count++, tracing });
}

static int compare_switches(const void *left, const void *right)
{
	const struct tracing_switch *a = left, *b = right;
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

void timeline_sort(struct timeline *timeline)
{
	if (timeline->sorted_count != timeline->switches.count)
		VEC_SORT(&timeline->switches, compare_switches);
	timeline->sorted_count = timeline->switches.count;
}

void timeline_forget(struct timeline *timeline, uint64_t time)
{
	struct timeline_cursor cursor = timeline_start(timeline);
	size_t passed = 0;

	for (; passed < timeline->sorted_count && timeline->switches.items[passed].time < time;
	     passed++) {
		bool was_on = cursor.tracing == TRACING_ON;
		cursor_switch(&cursor, timeline->switches.items[passed].time,
			      timeline->switches.items[passed].tracing);
		if (was_on != (cursor.tracing == TRACING_ON))
			VEC_PUSH(&timeline->flips, cursor.since);
	}
	if (timeline->flips.count > 2 * FLIPS_KEPT)
		VEC_REMOVE_FIRST(&timeline->flips, timeline->flips.count - FLIPS_KEPT);
	timeline->start = cursor.tracing;
	timeline->forgotten_count += passed;
	timeline->sorted_count -= passed;
	VEC_REMOVE_FIRST(&timeline->switches, passed);
}

bool timeline_is_on(const struct timeline *timeline, uint64_t time)
{
	struct timeline_cursor cursor = timeline_start(timeline);
	cursor_advance(&cursor, timeline, time);
	bool is_on = cursor.tracing == TRACING_ON;
	for (size_t i = timeline->flips.count; i-- && timeline->flips.items[i] >= time;)
		is_on = !is_on;
	return is_on;
}

struct timeline_cursor timeline_start(const struct timeline *timeline)
{
	return (struct timeline_cursor){ .position = timeline->forgotten_count,
					 .tracing = timeline->start };
}

void cursor_switch(struct timeline_cursor *cursor, uint64_t time, enum tracing tracing)
{
	if (cursor->tracing == TRACING_FINISHED || cursor->tracing == tracing)
		return;
	cursor->tracing = tracing;
	cursor->since = time;
}

void cursor_advance(struct timeline_cursor *cursor, const struct timeline *timeline, uint64_t time)
{
	for (size_t i = cursor->position - timeline->forgotten_count;
	     i < timeline->sorted_count && timeline->switches.items[i].time < time;
	     i++, cursor->position++)
		cursor_switch(cursor, timeline->switches.items[i].time,
			      timeline->switches.items[i].tracing);
}
