#include "utils/record/rebuild/throttle.h"

#include "utils/trace/sum.h"

/* A function is judged by this many calls in a row. */
#define CALLS_TO_JUDGE 100
/* Timing a longer call costs less than 1% of it. */
#define SHORT_NS (10 * NS_PER_US)
/* Anything slower may enter the kernel, where the timer may not see and the call may wait. */
#define SHORT_LIBRARY_CALL_NS 250
/* A place that calls less often is not worth a counter. */
#define CALLS_PER_ARC 3
#define MANY_CALLERS (NO_INDEX - 1)

struct throttled_function {
	uint64_t time;
	uint32_t calls;
	bool is_short;
};

struct throttled_arc {
	uint32_t function;
	uint32_t caller;
	uint32_t calls;
};

struct watcher {
	struct event_sink sink;
	struct event_sink *next;
	struct throttle *throttle;
	struct summed_stack calls; /* grouped by function */
};

void throttle_free(struct throttle *throttle)
{
	VEC_FREE(&throttle->functions);
	VEC_FREE(&throttle->arcs);
	map_free(&throttle->counters);
	counted_arcs_free(&throttle->counted);
	free(throttle->heat);
}

SUM_STEP void open_call(void *user, struct summed_call *call, const struct event *event)
{
	struct throttled_arc *arc = &((struct throttle *)user)->arcs.items[event->arc];

	call->group = arc->function;
	arc->caller = !arc->calls || arc->caller == call[-1].group ? call[-1].group : MANY_CALLERS;
	arc->calls += arc->calls < CALLS_TO_JUDGE;
}

static void judge(struct throttle *throttle, uint32_t index)
{
	struct throttled_function *function = &throttle->functions.items[index];
	double limit_ns = throttle->catalog->functions.items[index].library ?
				  SHORT_LIBRARY_CALL_NS :
				  SHORT_NS;

	if (!throttle->ticks_per_ns)
		throttle->ticks_per_ns = trace_clock_ticks_per_ns(throttle->clock);
	*function = (struct throttled_function){ .is_short = (double)function->time <
							     CALLS_TO_JUDGE * limit_ns *
								     throttle->ticks_per_ns };
}

/* One that is left any other way than by a return that is seen has to prove itself again. */
SUM_STEP void close_call(void *user, struct summed_call *call, struct ended_call ended)
{
	struct throttle *throttle = user;
	struct throttled_function *function = &throttle->functions.items[call->group];

	if (function->is_short)
		return;
	function->time += ended.total;
	if (ended.event->kind != EVENT_EXIT)
		*function = (struct throttled_function){ 0 };
	else if (++function->calls == CALLS_TO_JUDGE)
		judge(throttle, call->group);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);
	struct throttle *throttle = watcher->throttle;
	const struct catalog *catalog = throttle->catalog;

	VEC_RESIZE(&throttle->functions, catalog->functions.count);
	while (throttle->arcs.count < catalog->arcs.count)
		VEC_PUSH(&throttle->arcs,
			 { .function = catalog->arcs.items[throttle->arcs.count].function });
	sum_events(&watcher->calls, batch, throttle, open_call, close_call);
	watcher->next->consume(watcher->next, batch);
}

static void finish(struct event_sink *sink)
{
	AUTO_FREE struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);

	watcher->next->finish(watcher->next);
	VEC_FREE(&watcher->calls.stack);
}

struct event_sink *throttle_sink(struct throttle *throttle, struct event_sink *next)
{
	struct watcher *watcher = NEW(struct watcher);

	*watcher =
		(struct watcher){ .sink = { consume, finish }, .next = next, .throttle = throttle };
	VEC_PUSH(&watcher->calls.stack, { .group = NO_INDEX });
	return &watcher->sink;
}

bool throttle_wants_counted(const struct throttle *throttle, uint32_t arc, uint32_t caller,
			    bool is_direct)
{
	if (arc >= throttle->arcs.count)
		return false;
	const struct throttled_arc *seen = &throttle->arcs.items[arc];

	return throttle->functions.items[seen->function].is_short &&
	       (is_direct ? seen->calls >= CALLS_PER_ARC :
			    seen->calls >= CALLS_TO_JUDGE && seen->caller == caller);
}
