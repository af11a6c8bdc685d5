#include "utils/explain/wakeups.h"

static int compare_ends(const void *left, const void *right)
{
	const struct wakeup_end *a = left, *b = right;
	return COMPARE(a->task, b->task) ?: COMPARE(a->time, b->time) ?: COMPARE(a->wait, b->wait);
}

static bool is_within(const struct waits *waits, const struct walk_limits *limits,
		      struct wakeup_end end)
{
	return walk_limits_have_time(limits, end.time) &&
	       walk_limits_have_thread(limits,
				       trace_catalog(waits->trace)->tasks.items[end.task].tid);
}

wakeup_end_vec wakeups_list(const struct waits *waits, const struct walk_limits *limits,
			    uint64_t shortest_ns)
{
	AUTO_VEC hold_vec holds = { 0 };
	wakeup_end_vec ends = { 0 };
	for (uint32_t i = 0; i < waits->all.count; i++) {
		const struct wait *wait = &waits->all.items[i];
		if (!wait_has_succeeded(wait) || wait->end - wait->start < MAX(shortest_ns, 1))
			continue;
		waits_holds(waits, wait, &holds);
		const struct hold *last = holds.count ? &VEC_LAST(&holds) : NULL;
		if (!last || last->task == NO_INDEX || (!last->release && wait->kind <= LOCK_WRITE))
			continue;
		/* A viewer tells the direction by the times, and a thread has no track past its
		 * end. */
		uint64_t end = trace_task_summary(waits->trace, last->task).last_ns;
		uint64_t time = MIN(MIN(last->to, wait->end - 1), end);
		struct wakeup_end waker = { time, last->task, i, last->lock, true };
		struct wakeup_end waiter = { wait->end, wait->task, i, wait->lock, false };
		if (is_within(waits, limits, waker) && is_within(waits, limits, waiter)) {
			VEC_PUSH(&ends, waker);
			VEC_PUSH(&ends, waiter);
		}
	}
	VEC_SORT(&ends, compare_ends);
	return ends;
}
