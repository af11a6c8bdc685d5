/*
 * The events of one task, as they flow from the recorder or a trace file through filters to their
 * consumer. They nest properly: an event that closes a frame closes the innermost open one. Frames
 * still open when the task ends are its open calls.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "utils/base/macros.h"

enum event_kind {
	/* These open a frame. Only the first is a call. */
	EVENT_ENTER,
	EVENT_RESUME, /* a fiber's frame runs again, perhaps on another thread */
	EVENT_INHERIT, /* a frame that a forked child starts with, or that is open at trace_on */
	/* These close one. */
	EVENT_EXIT,
	EVENT_EXIT_ESTIMATED, /* the return was not seen, so the time is a guess */
	EVENT_UNWIND, /* left by an exception, cancellation or longjmp */
	EVENT_LEFT_OPEN, /* never recorded: a walk closes with it what a task left open */
	EVENT_SUSPEND, /* its stack was left, and it may resume */
	/* This does neither: its payload says what happened, such as a gap. */
	EVENT_NOTE,
	EVENT_SAMPLED, /* never recorded: it closes a frame that own_times.h made up */
};

struct event {
	uint64_t time; /* clock ticks while recording, nanoseconds when read; never decreases */
	uint32_t arc; /* of the frame opened or closed: an index into catalog.arcs */
	uint32_t kind : 4;
	uint32_t payload : 28; /* 0, or 1 + an index into the batch's payloads */
};

static inline bool event_opens(struct event event)
{
	return event.kind <= EVENT_INHERIT;
}

/* Of an event that opens a frame. What a forked child inherits has counted in its parent. */
static inline bool event_counts_as_call(struct event event, bool is_forked)
{
	return LIKELY(event.kind == EVENT_ENTER) || (event.kind == EVENT_INHERIT && !is_forked);
}

static inline bool event_closes(struct event event)
{
	return event.kind >= EVENT_EXIT && event.kind != EVENT_NOTE;
}

/* Arguments of an entry, the result of an exit, or the body of a note: see payload.h. */
struct payload {
	const uint8_t *bytes;
	size_t size;
};

/* Valid only during the call that it is passed to. */
struct event_batch {
	const struct event *events;
	size_t count;
	const struct payload *payloads;
};

/* Takes one task's events. Embed it in the consumer's own state. */
struct event_sink {
	void (*consume)(struct event_sink *sink, const struct event_batch *batch);
	/* The task has ended: pass on what is held back, finish the next sink and free this one. */
	void (*finish)(struct event_sink *sink);
};

/* The `finish` of a last sink that outlives its tasks. */
static inline void event_sink_ignore_end(struct event_sink *sink)
{
	(void)sink;
}
