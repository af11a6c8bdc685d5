/*
 * The one place where events become calls with a total and a self time. Reports, profiles and call
 * trees differ only in what they sum those by. These are the readers' hottest loops, so each user
 * gets a copy with its own two steps inlined.
 */
#pragma once

#include "utils/base/vec.h"
#include "utils/trace/event.h"

struct summed_call {
	uint64_t start;
	uint64_t in_callees;
	uint32_t key, group, spare; /* the user's */
	bool is_call; /* see event_counts_as_call() */
};

struct ended_call {
	const struct event *event;
	uint64_t total;
	uint64_t self;
};

/* Of one task. The first stands for the task itself, so that every call has one outside it. */
struct summed_stack {
	VEC(struct summed_call) stack;
	bool is_forked;
};

#define SUM_STEP static inline __attribute__((always_inline))

typedef void sum_open(void *user, struct summed_call *call, const struct event *event);
typedef void sum_close(void *user, struct summed_call *call, struct ended_call ended);

SUM_STEP void sum_events(struct summed_stack *calls, const struct event_batch *batch, void *user,
			 sum_open *open, sum_close *close)
{
	VEC_RESERVE(&calls->stack, calls->stack.count + batch->count);
	struct summed_call *top = &VEC_LAST(&calls->stack);

	for (const struct event *event = batch->events, *end = event + batch->count; event < end;
	     event++) {
		if (event_opens(*event)) {
			top++;
			top->start = event->time;
			top->in_callees = 0;
			top->is_call = event_counts_as_call(*event, calls->is_forked);
			open(user, top, event);
		} else if (LIKELY(event->kind != EVENT_NOTE)) {
			uint64_t total = event->time - top->start;

			top[-1].in_callees += total;
			close(user, top,
			      (struct ended_call){ event, total, total - top->in_callees });
			top--;
		}
	}
	calls->stack.count = (size_t)(top - calls->stack.items) + 1;
}

/* Half of a call's hooks fall in its own self time, and half in its caller's. */
static inline uint64_t less_hooks(uint64_t ns, uint64_t half_hooks, uint64_t hook_cost_ps)
{
	uint64_t twice_ps;

	if (__builtin_mul_overflow(half_hooks, hook_cost_ps, &twice_ps))
		twice_ps = UINT64_MAX;
	return ns - MIN(ns, (twice_ps / 1000 + 1) / 2);
}

/* Over single calls. */
struct call_extremes {
	uint64_t total_min, total_max;
	uint64_t self_min, self_max;
};

#define NO_EXTREMES ((struct call_extremes){ .total_min = UINT64_MAX, .self_min = UINT64_MAX })

static inline bool call_is_extreme(const struct call_extremes *extremes, struct ended_call call)
{
	return (call.total < extremes->total_min) | (call.total > extremes->total_max) |
	       (call.self < extremes->self_min) | (call.self > extremes->self_max);
}

static inline void call_extremes_merge(struct call_extremes *into, struct call_extremes from)
{
	*into = (struct call_extremes){ MIN(into->total_min, from.total_min),
					MAX(into->total_max, from.total_max),
					MIN(into->self_min, from.self_min),
					MAX(into->self_max, from.self_max) };
}

static inline void call_extremes_add(struct call_extremes *extremes, struct ended_call call)
{
	call_extremes_merge(extremes,
			    (struct call_extremes){ call.total, call.total, call.self, call.self });
}

/* What every call touches, in the size of a cache line. */
struct call_sums {
	uint64_t calls; /* that the extremes cover */
	uint64_t outermost_total; /* so that recursion counts once */
	uint64_t total;
	uint64_t self;
	struct call_extremes extremes;
};

SUM_STEP void call_sums_add(struct call_sums *sums, struct ended_call call, bool is_outermost,
			    bool is_whole)
{
	sums->outermost_total += is_outermost ? call.total : 0;
	sums->total += call.total;
	sums->self += call.self;
	sums->calls += is_whole;
	if (UNLIKELY(call_is_extreme(&sums->extremes, call)) && is_whole)
		call_extremes_add(&sums->extremes, call);
}
