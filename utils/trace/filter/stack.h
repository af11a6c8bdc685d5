/*
 * Selects among one task's calls. Two questions are asked of each, independently:
 *
 * Is it visible? -F, -N, -D, -H, -L, -Z and the switches answer at its entry, from its callers.
 * Is it worth keeping? -t and -C answer by its exit. A call that is makes all its callers so.
 *
 * Visible events go into one queue. Those up to the last call found worth keeping are ready for
 * the next sink. The rest belong to open calls, and are taken back if these prove not to be.
 *
 * Most calls are of functions that no rule names. Below a frame where the answers are the same for
 * all of these, they are only counted, and passed on or over in runs.
 */
#pragma once

#include "utils/trace/event_buffer.h"
#include "utils/trace/filter/filter.h"
#include "utils/trace/filter/state.h"

/* What has been queued for a frame's entry. */
enum role {
	ROLE_NONE,
	ROLE_SHOWN,
	ROLE_PLACEHOLDER,
	ROLE_WAIT, /* not a call, but the time between two scheduler notes */
};

/* What becomes of the plain calls below a frame. */
enum plain_calls { PLAIN_EXAMINED, PLAIN_PASSED, PLAIN_SKIPPED };

enum scope_flag {
	SCOPE_OUTSIDE_FILTER = 1 << 0,
	SCOPE_PRUNED = 1 << 1,
	SCOPE_SHOWN = 1 << 2, /* the nearest frame that is not erased is shown */
	SCOPE_IN_FOCUS = 1 << 3,
};

/* What a frame hands down to its callees. */
struct scope {
	uint64_t min_time_ns;
	uint32_t levels_left;
	uint32_t min_size;
	uint32_t flags;
};

struct frame {
	struct scope scope;
	uint64_t time;
	uint64_t waited; /* in the callees that -C has taken back */
	size_t queued_before; /* counts delivered events too */
	size_t plain_frames; /* open below it, and only counted */
	uint32_t arc;
	uint8_t role;
	uint8_t plain_calls;
	bool is_candidate; /* worth keeping if it lasts long enough */
	bool is_dormant; /* visible, but for tracing being off */
};

struct stack_filter {
	struct event_sink sink;
	struct event_sink *next;
	struct filter *filter;
	VEC(struct frame) frames; /* the first stands for the task */
	size_t kept_frames; /* so many are known to be worth keeping */
	size_t max_frames;
	struct event_buffer queue;
	size_t ready_events;
	size_t delivered_events;
	size_t thread_notes_end; /* the queued_count() after the last note about the thread itself
				  */
	struct timeline_cursor cursor;
	enum tracing tracing; /* trails the cursor until the next event */
	uint64_t last_time;
	uint64_t last_gap_time; /* a gap is passed on even while tracing is off */
	uint32_t all_flags;
	bool has_kept_wait; /* so the note of who ended it is wanted */
	bool is_newborn; /* its last note was of its birth */
	bool may_pass, may_skip; /* plain calls, as far as the rules go */
};

static inline void enqueue(struct stack_filter *self, struct event event, struct payload payload)
{
	if (LIKELY(self->next))
		event_buffer_add(&self->queue, event, payload);
}

static inline size_t queued_count(const struct stack_filter *self)
{
	return self->delivered_events + self->queue.events.count;
}

static inline void keep_all(struct stack_filter *self)
{
	self->kept_frames = self->frames.count;
	self->ready_events = self->queue.events.count;
}

static inline bool is_active(const struct scope *scope)
{
	return !(scope->flags & (SCOPE_OUTSIDE_FILTER | SCOPE_PRUNED));
}

static inline bool is_visible(const struct scope *scope)
{
	return is_active(scope) && scope->levels_left;
}

static inline bool lasted(const struct stack_filter *self, const struct frame *frame, uint64_t end)
{
	return (double)(int64_t)(end - frame->time) >=
	       (double)frame->scope.min_time_ns * self->filter->ticks_per_ns;
}

/* notes.c: takes back the events after so many, but for the notes about the thread itself. */
void stack_filter_take_back_calls(struct stack_filter *self, size_t queued_before);

/* Takes the innermost frame off. Returns it if it is worth keeping, and takes it back if not. */
static inline const struct frame *pop_frame(struct stack_filter *self, uint64_t time,
					    bool is_left_open)
{
	const struct frame *frame = &VEC_POP(&self->frames);
	if (self->kept_frames > self->frames.count || is_left_open ||
	    (frame->is_candidate && lasted(self, frame, time)))
		return frame;
	if (UNLIKELY(frame->queued_before < self->thread_notes_end))
		stack_filter_take_back_calls(self, frame->queued_before);
	else
		event_buffer_truncate(&self->queue, frame->queued_before - self->delivered_events);
	return NULL;
}

/* notes.c */
void stack_filter_add_backtrace(struct stack_filter *self, struct event entry);
void stack_filter_add_call_site(struct stack_filter *self, struct event entry);
void stack_filter_take_note(struct stack_filter *self, struct event event, struct payload payload);
/* Whatever follows a wait ends it. Returns whether that was all that `event` had to say. */
bool stack_filter_end_wait(struct stack_filter *self, struct event event, struct payload payload);
