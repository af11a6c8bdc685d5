/*
 * Selects among one task's calls. Two questions are asked of each, independently:
 *
 * Is it visible? -F, -N, -D, -H, -L, -Z and the switches answer at its entry, from its callers.
 * Is it worth keeping? -t and -C answer by its exit. A call that is makes all its callers so.
 *
 * Visible events go into one queue. Those up to the last call found worth keeping are ready for
 * the next sink. The rest belong to open calls, and are taken back if these prove not to be.
 */
#include "utils/base/log.h"
#include "utils/trace/filter/queue.h"
#include "utils/trace/filter/state.h"
#include "utils/trace/payload.h"

#define DELIVERY_EVENTS 1024

/* What has been queued for a frame's entry. */
enum role {
	ROLE_NONE,
	ROLE_SHOWN,
	ROLE_PLACEHOLDER,
	ROLE_WAIT, /* not a call, but the time between two scheduler notes */
};

/* What a frame hands down to its callees. */
struct scope {
	uint64_t min_time_ns;
	uint32_t levels_left;
	uint32_t min_size;
	bool is_inside_filter;
	bool is_pruned;
	bool is_shown; /* the nearest frame that is not erased is shown */
};

struct frame {
	struct scope scope;
	uint64_t time;
	size_t queued_before; /* counts delivered events too */
	uint32_t arc;
	uint8_t role;
	bool is_candidate; /* worth keeping if it lasts long enough */
	bool is_dormant; /* visible, but for tracing being off */
	bool is_barren; /* nothing below it can matter */
};

struct stack_filter {
	struct event_sink sink;
	struct event_sink *next;
	struct filter *filter;
	VEC(struct frame) frames; /* the first stands for the task */
	size_t kept_frames; /* so many are known to be worth keeping */
	size_t max_frames;
	size_t skipped_frames; /* open below a barren one */
	struct event_queue queue;
	size_t ready_events;
	size_t delivered_events;
	struct timeline_cursor cursor;
	enum tracing tracing; /* trails the cursor until the next event */
	uint64_t last_time;
	uint32_t all_flags;
};

static const struct payload no_payload;

static void deliver(struct stack_filter *self)
{
	if (self->next)
		event_queue_deliver(&self->queue, self->ready_events, self->next);
	self->delivered_events += self->ready_events;
	self->ready_events = 0;
}

static inline void enqueue(struct stack_filter *self, struct event event, struct payload payload)
{
	if (LIKELY(self->next))
		event_queue_push(&self->queue, event, payload);
}

static void enqueue_new(struct stack_filter *self, enum event_kind kind, uint32_t arc,
			uint64_t time, struct payload payload)
{
	enqueue(self, (struct event){ .time = time, .arc = arc, .kind = kind }, payload);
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

static bool is_visible(const struct scope *scope)
{
	return scope->is_inside_filter && !scope->is_pruned && scope->levels_left;
}

/* Dormant frames are the innermost of the visible ones, so they can be opened late. */
static void wake_frames(struct stack_filter *self, uint64_t time)
{
	size_t first = self->frames.count;
	for (size_t i = first - 1; i && self->frames.items[i].role != ROLE_SHOWN; i--)
		if (self->frames.items[i].is_dormant)
			first = i;
	for (size_t i = first; i < self->frames.count; i++) {
		struct frame *frame = &self->frames.items[i];
		if (frame->role == ROLE_PLACEHOLDER)
			enqueue_new(self, EVENT_EXIT, HIDDEN_ARC, time, no_payload);
		else
			frame->queued_before = queued_count(self);
		if (frame->is_dormant) {
			enqueue_new(self, EVENT_INHERIT, frame->arc, time, no_payload);
			frame->role = ROLE_SHOWN;
			frame->scope.is_shown = true;
			frame->is_dormant = false;
		}
		if (i < self->kept_frames)
			self->ready_events = self->queue.events.count;
	}
}

/* After `finish` the open frames stay so, as if the task had ended there. */
static void leave_frames_open(struct stack_filter *self, uint64_t time)
{
	for (size_t i = self->frames.count; i-- && !self->filter->is_recording;) {
		const struct frame *frame = &self->frames.items[i];
		if (frame->role == ROLE_SHOWN || frame->role == ROLE_PLACEHOLDER)
			enqueue_new(self, EVENT_LEFT_OPEN,
				    frame->role == ROLE_SHOWN ? frame->arc : HIDDEN_ARC, time,
				    no_payload);
	}
	self->frames.count = 1;
	keep_all(self);
}

static void follow_cursor(struct stack_filter *self)
{
	if (self->tracing == self->cursor.tracing)
		return;
	self->tracing = self->cursor.tracing;
	uint64_t time = MAX(self->cursor.since, self->last_time);
	if (self->tracing == TRACING_ON)
		wake_frames(self, time);
	else if (self->tracing == TRACING_FINISHED)
		leave_frames_open(self, time);
}

static void fire_switch(struct stack_filter *self, uint32_t flags, uint64_t time)
{
	if (!self->next) {
		timeline_add(&self->filter->timeline, time, tracing_after(flags));
		return;
	}
	cursor_switch(&self->cursor, time, tracing_after(flags));
	follow_cursor(self);
}

static void enqueue_backtrace(struct stack_filter *self, struct event entry)
{
	AUTO_VEC byte_vec note = { 0 };
	payload_put_note(&note, NOTE_BACKTRACE);
	for (size_t i = 1; i < self->frames.count; i++) {
		const struct arc *arc =
			&self->filter->catalog->arcs.items[self->frames.items[i].arc];
		payload_put_string(&note,
				   names_function_unescaped(self->filter->names, arc->function));
	}
	enqueue_new(self, EVENT_NOTE, entry.arc, entry.time,
		    (struct payload){ note.items, note.count });
}

/* Applies a function's actions to the scope that it inherited. Returns the flags that took effect.
 */
static uint32_t apply_actions(struct stack_filter *self, struct scope *scope, struct event event,
			      struct payload payload, uint32_t size)
{
	struct actions actions = filter_call_actions(self->filter, event.arc, payload);
	uint32_t flags = actions.flags;
	if (flags & ACTION_SIZE)
		scope->min_size = actions.min_size;
	if (flags & ACTION_TIME)
		scope->min_time_ns = actions.min_time_ns;
	if (size < scope->min_size)
		return 0;
	if (flags & ACTION_NOTRACE)
		scope->is_pruned = true;
	if (flags & ACTION_FILTER) {
		scope->is_inside_filter = true;
		scope->levels_left = self->frames.items[0].scope.levels_left;
	}
	if (flags & ACTION_DEPTH)
		scope->levels_left = actions.depth;
	if (event.kind != EVENT_ENTER)
		return flags & ~(SWITCH_ACTIONS | ACTION_BACKTRACE);
	if (scope->is_inside_filter && !scope->is_pruned &&
	    flags & (ACTION_TRACE_ON | ACTION_TRACE_OFF))
		fire_switch(self, flags & ~ACTION_FINISH, event.time);
	return flags;
}

static inline bool is_barren(const struct stack_filter *self, const struct scope *scope)
{
	if (self->all_flags & (ACTION_CALLER | ACTION_TRACE | ACTION_TIME | ACTION_FINISH))
		return false;
	if (scope->is_shown && self->filter->keeps_placeholders)
		return false;
	return scope->is_pruned ||
	       (!scope->levels_left &&
		!(self->all_flags & (ACTION_FILTER | ACTION_DEPTH | SWITCH_ACTIONS)));
}

/* A call past --max-stack is erased with all below it. */
static struct arc_rule too_deep(struct stack_filter *self, struct scope *scope)
{
	if (!self->filter->has_warned_of_depth)
		log_warning(
			"calls deeper than %zu frames are left out; raise --max-stack to keep them",
			self->max_frames);
	self->filter->has_warned_of_depth = true;
	scope->is_pruned = true;
	return (struct arc_rule){ RULE_KNOWN, 0 };
}

static inline void open_frame(struct stack_filter *self, struct event event, struct payload payload)
{
	struct arc_rule rule = filter_arc_rule(self->filter, event.arc);
	struct frame frame = { .scope = VEC_LAST(&self->frames).scope,
			       .time = event.time,
			       .arc = event.arc };
	struct scope *scope = &frame.scope;
	if (UNLIKELY(self->frames.count > self->max_frames))
		rule = too_deep(self, scope);
	uint32_t flags = rule.flags;
	if (UNLIKELY(flags & ~(RULE_KNOWN | ACTION_HIDE))) {
		flags = apply_actions(self, scope, event, payload, rule.size);
		/* A switch may have woken the caller. */
		scope->is_shown = VEC_LAST(&self->frames).scope.is_shown;
	}
	frame.queued_before = queued_count(self);

	/* A call that is too small is erased: its time stays with its caller. */
	if (rule.size && rule.size >= scope->min_size) {
		bool is_wanted = is_visible(scope) && !(flags & ACTION_HIDE);
		frame.is_candidate = flags & ACTION_CALLER || !(self->all_flags & ACTION_CALLER);
		frame.is_dormant = is_wanted && self->tracing != TRACING_ON;
		if (is_wanted && !frame.is_dormant) {
			if (UNLIKELY(flags & ACTION_BACKTRACE))
				enqueue_backtrace(self, event);
			enqueue(self, event, payload);
			frame.role = ROLE_SHOWN;
			scope->levels_left--;
		} else if (scope->is_shown && self->filter->keeps_placeholders) {
			enqueue_new(self, event.kind, HIDDEN_ARC, event.time, no_payload);
			frame.role = ROLE_PLACEHOLDER;
		}
		scope->is_shown = frame.role == ROLE_SHOWN;
	}
	frame.is_barren = is_barren(self, scope);
	VEC_PUSH(&self->frames, frame);
	if ((frame.is_candidate && !scope->min_time_ns) || flags & ACTION_TRACE)
		keep_all(self);
	if (UNLIKELY(flags & ACTION_FINISH))
		fire_switch(self, ACTION_FINISH, event.time);
}

static void enqueue_cut(struct stack_filter *self, uint32_t arc, uint64_t time)
{
	AUTO_VEC byte_vec reason = { 0 };
	payload_put_string(&reason, "tracing is off");
	enqueue_new(self, EVENT_SUSPEND, arc, time, (struct payload){ reason.items, reason.count });
}

static inline bool lasted(const struct stack_filter *self, const struct frame *frame, uint64_t end)
{
	return (double)(int64_t)(end - frame->time) >=
	       (double)frame->scope.min_time_ns * self->filter->ticks_per_ns;
}

/* Takes the innermost frame off. Returns it if it is worth keeping, and takes it back if not. */
static inline const struct frame *pop_frame(struct stack_filter *self, uint64_t time,
					    bool is_left_open)
{
	const struct frame *frame = &VEC_POP(&self->frames);
	if (self->kept_frames > self->frames.count || is_left_open ||
	    (frame->is_candidate && lasted(self, frame, time)))
		return frame;
	event_queue_truncate(&self->queue, frame->queued_before - self->delivered_events);
	return NULL;
}

static inline void close_frame(struct stack_filter *self, struct event event,
			       struct payload payload)
{
	const struct frame *frame = pop_frame(self, event.time, event.kind == EVENT_LEFT_OPEN);
	if (!frame)
		return;
	if (frame->role == ROLE_PLACEHOLDER)
		enqueue_new(self, event.kind, HIDDEN_ARC, event.time, no_payload);
	else if (frame->role == ROLE_SHOWN && LIKELY(self->tracing == TRACING_ON))
		enqueue(self, event, payload);
	else if (frame->role == ROLE_SHOWN)
		enqueue_cut(self, event.arc, event.time);
	keep_all(self);
}

static bool note_is_wanted(const struct stack_filter *self, enum note_kind kind)
{
	const struct filter_options *options = &self->filter->rules->options;
	const struct scope *scope = &VEC_LAST(&self->frames).scope;
	if (self->tracing != TRACING_ON)
		return false;
	switch (kind) {
	case NOTE_BACKTRACE:
		return is_visible(scope);
	case NOTE_NATIVE_STACK:
		return VEC_LAST(&self->frames).role == ROLE_SHOWN;
	case NOTE_READ_STATM:
	case NOTE_DIFF_STATM:
	case NOTE_READ_PAGE_FAULT:
	case NOTE_DIFF_PAGE_FAULT:
		/* When recording, --no-event is only about the events that nobody asked for. */
		return VEC_LAST(&self->frames).role == ROLE_SHOWN &&
		       (!options->no_event || self->filter->is_recording);
	case NOTE_SCHED_IN: /* one that ends no wait */
		return false;
	case NOTE_SCHED_PREEMPTED:
		if (options->no_sched_preempt)
			return false;
		/* fall through */
	case NOTE_SCHED_OUT:
		if (options->no_sched)
			return false;
		/* fall through */
	default:
		return !options->no_event && is_visible(scope) &&
		       !(self->all_flags & ACTION_CALLER);
	}
}

static void take_note(struct stack_filter *self, struct event event, struct payload payload)
{
	enum note_kind kind = note_kind_of(payload);
	if (kind != NOTE_GAP && (self->skipped_frames || !note_is_wanted(self, kind)))
		return;
	if (kind == NOTE_SCHED_OUT || kind == NOTE_SCHED_PREEMPTED)
		VEC_PUSH(&self->frames, (struct frame){ .scope = VEC_LAST(&self->frames).scope,
							.time = event.time,
							.queued_before = queued_count(self),
							.role = ROLE_WAIT,
							.is_candidate = true });
	enqueue(self, event, payload);
	if (kind == NOTE_GAP || self->kept_frames == self->frames.count)
		keep_all(self);
}

/* Whatever follows a wait ends it. Returns whether that was all that `event` had to say. */
static bool end_wait(struct stack_filter *self, struct event event, struct payload payload)
{
	bool is_sched_in = event.kind == EVENT_NOTE && note_kind_of(payload) == NOTE_SCHED_IN;
	if (pop_frame(self, event.time, false)) {
		if (is_sched_in)
			enqueue(self, event, payload);
		keep_all(self);
	}
	return is_sched_in;
}

/* Passes over the calls below a barren frame, up to its own exit or a note. */
static inline const struct event *skip_calls(struct stack_filter *self, const struct event *event,
					     const struct event *end)
{
	size_t skipped = self->skipped_frames;
	for (; event < end && event->kind != EVENT_NOTE; event++) {
		bool opens = event_opens(*event);
		if (!opens & !skipped)
			break;
		skipped += 2 * (size_t)opens - 1;
	}
	self->skipped_frames = skipped;
	return event;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct stack_filter *self = CONTAINER_OF(sink, struct stack_filter, sink);
	const struct timeline *timeline = &self->filter->timeline;
	const struct event *end = batch->events + batch->count;
	for (const struct event *event = batch->events; event < end; event++) {
		if (VEC_LAST(&self->frames).is_barren &&
		    (event = skip_calls(self, event, end)) == end)
			break;
		struct payload payload = event_payload(batch, *event);
		if (UNLIKELY(VEC_LAST(&self->frames).role == ROLE_WAIT) &&
		    end_wait(self, *event, payload)) {
			self->last_time = event->time;
			continue;
		}
		if (UNLIKELY(self->all_flags & SWITCH_ACTIONS) && self->next) {
			cursor_advance(&self->cursor, timeline, event->time);
			follow_cursor(self);
			if (self->tracing == TRACING_FINISHED)
				break;
		}
		self->last_time = event->time;
		if (event_opens(*event))
			open_frame(self, *event, payload);
		else if (event->kind != EVENT_NOTE)
			close_frame(self, *event, payload);
		else
			take_note(self, *event, payload);
		if (self->ready_events >= DELIVERY_EVENTS)
			deliver(self);
	}
	deliver(self);
}

void stack_filter_catch_up(struct event_sink *sink, uint64_t time)
{
	struct stack_filter *self = CONTAINER_OF(sink, struct stack_filter, sink);
	cursor_advance(&self->cursor, &self->filter->timeline, time);
}

/* Calls that never ended are kept: after a crash they are what the user is looking for. */
static void finish(struct event_sink *sink)
{
	struct stack_filter *self = CONTAINER_OF(sink, struct stack_filter, sink);
	for (size_t i = self->frames.count; self->tracing == TRACING_OFF && i--;)
		if (self->frames.items[i].role == ROLE_SHOWN && self->filter->is_recording)
			enqueue_cut(self, self->frames.items[i].arc, self->last_time);
	keep_all(self);
	deliver(self);
	if (self->next)
		self->next->finish(self->next);
	event_queue_free(&self->queue);
	VEC_FREE(&self->frames);
	free(self);
}

struct event_sink *stack_filter_new(struct filter *filter, struct event_sink *next)
{
	const struct filter_rules *rules = filter->rules;
	struct stack_filter *self = NEW(struct stack_filter);
	self->sink = (struct event_sink){ consume, finish };
	self->next = next;
	self->filter = filter;
	self->max_frames = rules->options.max_stack ?: SIZE_MAX;
	self->all_flags = rules->all_flags;
	if (rules->options.has_outside_switches)
		self->all_flags |= ACTION_TRACE_ON | ACTION_TRACE_OFF;
	self->cursor = timeline_start(&filter->timeline);
	self->tracing = next ? self->cursor.tracing : TRACING_ON;
	struct scope scope = {
		.min_time_ns = rules->options.min_time_ns,
		.levels_left = rules->options.depth ? rules->options.depth : UINT32_MAX,
		.min_size = rules->options.min_size,
		.is_inside_filter = !(rules->all_flags & ACTION_FILTER),
	};
	VEC_PUSH(&self->frames, (struct frame){ .scope = scope });
	keep_all(self);
	return &self->sink;
}
