/*
 * The one way to read a trace's events:
 *
 *     trace -> limits -> [filter] -> [merge by time] -> one sink per task
 *
 * Events come in batches, properly nested, with times in nanoseconds. Every frame is closed: those
 * that the task left open get an EVENT_LEFT_OPEN at its last time, innermost first. Where a chunk
 * is damaged the walk warns, gives a NOTE_GAP and carries on with the right stack.
 */
#pragma once

#include "utils/trace/event.h"
#include "utils/trace/trace.h"

enum walk_order {
	WALK_BY_TASK, /* one task after another, in catalog order; the fastest */
	WALK_BY_TIME, /* the batches of all tasks interleave so that time never decreases */
};

/*
 * Embed it in the filter's own state. It sees each task's events in order, but tasks in no useful
 * order, so what acts across threads needs a walk of its own first. It may hold events back.
 */
struct walk_filter {
	/* A sink that passes what it keeps to `next`, or `next` itself. */
	struct event_sink *(*wrap)(struct walk_filter *filter, uint32_t task,
				   struct event_sink *next);
};

/*
 * For a filter that runs ahead: room in its `next` to build a batch with no payloads in, which
 * spares that a copy. NULL for any other sink.
 */
struct event *walk_room_in(struct event_sink *sink, size_t count);

struct walk_options {
	enum walk_order order;
	struct walk_limits limits;
	struct walk_filter *filter; /* optional */
	bool filters_ahead; /* it may run on the thread that decodes */
	/*
	 * With WALK_BY_TIME: wait for more until the recorder ends. The catalog grows between
	 * batches, and order across tasks holds only within each instalment.
	 */
	bool follow;
};

/* Embed it in the consumer's own state. */
struct walk_visitor {
	/*
	 * Called before a task's first event; never for a task with none inside the limits. NULL
	 * skips the task. Every sink given is finished, even if the walk stops early.
	 */
	struct event_sink *(*open_task)(struct walk_visitor *visitor, uint32_t task);
	/* Optional. Called before a following walk waits: the time to flush output. */
	void (*idle)(struct walk_visitor *visitor);
	/* Set it to end the walk soon, leaving frames unclosed. */
	bool stop;
	struct error *error; /* may be set with `stop`, for the walk to return */
};

/*
 * May be called any number of times, but not from within a walk of the same trace, and with
 * `follow` only once, and last. The visitor runs on the calling thread. Fails
 * with the visitor's error, or under TRACE_STRICT at the first damage.
 */
struct error *trace_walk(struct trace *trace, const struct walk_options *options,
			 struct walk_visitor *visitor);

/*
 * A WALK_BY_TASK for a consumer that keeps control. A step gives the visitor about one batch, and
 * returns false at the end. Walks with filters of their own may take turns on one trace.
 */
struct stepwise_walk;
struct stepwise_walk *trace_walk_start(struct trace *trace, const struct walk_options *options,
				       struct walk_visitor *visitor);
bool trace_walk_step(struct stepwise_walk *walk);
/* Frees it, whether or not it has come to its end. Fails as trace_walk() does. */
struct error *trace_walk_end(struct stepwise_walk *walk);
