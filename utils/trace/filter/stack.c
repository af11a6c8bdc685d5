/* The sink that opens and closes frames. stack.h explains how it selects. */
#include "utils/trace/filter/stack.h"

#include "utils/base/log.h"
#include "utils/trace/payload.h"

#define DELIVERY_EVENTS 1024
/* A run of this many events is passed on where it lies. */
#define LONG_RUN 32
/* No stack is this deep, so more levels than this are no limit. */
#define ENDLESS_LEVELS (UINT32_MAX / 2)

static const struct payload no_payload;

static void deliver(struct stack_filter *self)
{
	if (self->next)
		event_buffer_deliver(&self->queue, self->ready_events, self->next);
	self->delivered_events += self->ready_events;
	self->ready_events = 0;
}

static void enqueue_new(struct stack_filter *self, enum event_kind kind, uint32_t arc,
			uint64_t time, struct payload payload)
{
	enqueue(self, (struct event){ .time = time, .arc = arc, .kind = kind }, payload);
}

/* As in uftrace, a dormant frame starts `now` in a recording, and for a reader at its call. */
static uint64_t waking_time(const struct stack_filter *self, size_t index, uint64_t now)
{
	if (self->filter->is_recording || index == self->frames.count)
		return now;
	return MAX(self->frames.items[index].time, self->last_gap_time);
}

/* The time from there to the next dormant frame is not its own. */
static void enqueue_missed_time(struct stack_filter *self, size_t index, uint64_t now)
{
	enqueue_new(self, EVENT_ENTER, HIDDEN_ARC, waking_time(self, index, now), no_payload);
	while (++index < self->frames.count && !self->frames.items[index].is_dormant)
		continue;
	enqueue_new(self, EVENT_EXIT, HIDDEN_ARC, waking_time(self, index, now), no_payload);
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
		uint64_t start = waking_time(self, i, time);
		if (frame->role == ROLE_PLACEHOLDER)
			enqueue_new(self, EVENT_EXIT, HIDDEN_ARC, start, no_payload);
		else
			frame->queued_before = queued_count(self);
		if (frame->is_dormant) {
			enqueue_new(self, EVENT_INHERIT, frame->arc, start, no_payload);
			if (self->filter->keeps_placeholders)
				enqueue_missed_time(self, i, time);
			frame->role = ROLE_SHOWN;
			frame->scope.flags |= SCOPE_SHOWN;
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

/* Applies a function's actions to the scope that it inherited: the flags that took effect. */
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
		scope->flags |= SCOPE_PRUNED;
	if (flags & ACTION_FILTER) {
		scope->flags &= ~SCOPE_OUTSIDE_FILTER;
		scope->levels_left = self->frames.items[0].scope.levels_left;
	}
	if (flags & ACTION_DEPTH)
		scope->levels_left = actions.depth;
	if (event.kind != EVENT_ENTER)
		return flags & ~(SWITCH_ACTIONS | ACTION_BACKTRACE | ACTION_CALLSITE);
	if (is_active(scope) && flags & (ACTION_TRACE_ON | ACTION_TRACE_OFF))
		fire_switch(self, flags & ~ACTION_FINISH, event.time);
	return flags;
}

static inline enum plain_calls plain_calls_below(const struct stack_filter *self,
						 const struct scope *scope)
{
	bool is_shown = scope->flags & SCOPE_SHOWN;
	if (!is_visible(scope))
		return self->may_skip && !(is_shown && self->filter->keeps_placeholders) ?
			       PLAIN_SKIPPED :
			       PLAIN_EXAMINED;
	return self->may_pass && is_shown && scope->levels_left > ENDLESS_LEVELS &&
			       !scope->min_time_ns && !scope->min_size ?
		       PLAIN_PASSED :
		       PLAIN_EXAMINED;
}

/* A call past --max-stack is erased with all below it. */
static struct arc_rule too_deep(struct stack_filter *self)
{
	if (!self->filter->has_warned_of_depth)
		log_warning(
			"calls deeper than %zu frames are left out; raise --max-stack to keep them",
			self->max_frames);
	self->filter->has_warned_of_depth = true;
	return ERASED_RULE;
}

static inline void open_frame(struct stack_filter *self, struct event event, struct payload payload)
{
	struct arc_rule rule = filter_arc_rule(self->filter, event.arc);
	struct scope scope = VEC_LAST(&self->frames).scope;
	if (UNLIKELY(self->frames.count > self->max_frames)) {
		rule = too_deep(self);
		scope.flags |= SCOPE_PRUNED;
	}
	uint32_t flags = rule.flags;
	if (UNLIKELY(flags & ~(RULE_KNOWN | RULE_ERASED | ACTION_HIDE))) {
		struct scope changed = scope; /* so that `scope` can stay in registers */
		flags = apply_actions(self, &changed, event, payload, rule.size);
		scope = changed;
		/* A switch may have woken the caller. */
		scope.flags |= VEC_LAST(&self->frames).scope.flags & SCOPE_SHOWN;
	}
	size_t queued_before = queued_count(self);
	enum role role = ROLE_NONE;
	bool is_candidate = false, is_dormant = false;

	/* A call that is too small is erased: its time stays with its caller. */
	if (LIKELY(!(flags & RULE_ERASED)) && rule.size >= scope.min_size) {
		bool is_wanted = is_visible(&scope) && !(flags & ACTION_HIDE);
		is_candidate = flags & ACTION_CALLER || !(self->all_flags & ACTION_CALLER);
		bool may_lead_to_focus = UNLIKELY(self->all_flags & ACTION_FOCUS) &&
					 !(flags & ACTION_FOCUS) &&
					 !(scope.flags & (SCOPE_IN_FOCUS | SCOPE_PRUNED));
		is_dormant = (is_wanted || may_lead_to_focus) && self->tracing != TRACING_ON;
		scope.flags |= is_wanted && flags & ACTION_FOCUS ? SCOPE_IN_FOCUS : 0;
		if (is_wanted && !is_dormant) {
			if (UNLIKELY(flags & ACTION_BACKTRACE))
				stack_filter_add_backtrace(self, event);
			enqueue(self, event, payload);
			if (UNLIKELY(flags & ACTION_CALLSITE))
				stack_filter_add_call_site(self, event);
			role = ROLE_SHOWN;
			scope.levels_left--;
		} else if (may_lead_to_focus && !is_dormant) {
			enqueue(self, event, payload);
			role = ROLE_SHOWN;
		} else if (scope.flags & SCOPE_SHOWN && self->filter->keeps_placeholders) {
			enqueue_new(self, event.kind, HIDDEN_ARC, event.time, no_payload);
			role = ROLE_PLACEHOLDER;
		}
		scope.flags =
			role == ROLE_SHOWN ? scope.flags | SCOPE_SHOWN : scope.flags & ~SCOPE_SHOWN;
	}
	VEC_RESERVE(&self->frames, self->frames.count + 1);
	struct frame *frame = &self->frames.items[self->frames.count++];
	frame->scope = scope;
	frame->time = event.time;
	frame->waited = 0;
	frame->queued_before = queued_before;
	frame->plain_frames = 0;
	frame->arc = event.arc;
	frame->role = role;
	frame->plain_calls = plain_calls_below(self, &scope);
	frame->is_candidate = is_candidate;
	frame->is_dormant = is_dormant;
	if ((is_candidate && !scope.min_time_ns) || flags & ACTION_TRACE)
		keep_all(self);
	if (UNLIKELY(flags & ACTION_FINISH))
		fire_switch(self, ACTION_FINISH, event.time);
}

static void enqueue_cut(struct stack_filter *self, uint32_t arc, uint64_t time)
{
	AUTO_VEC byte_vec reason = { 0 };
	payload_put_string(&reason, "tracing is off");
	enqueue_new(self, EVENT_SUSPEND, arc, time, payload_of(&reason));
}

/* The time of a call that -C takes back becomes its caller's own, but for the waiting. */
static void keep_waiting_apart(struct stack_filter *self, uint64_t end)
{
	const struct frame *frame = &self->frames.items[self->frames.count];
	bool is_wait = filter_is_wait(self->filter, frame->arc) && lasted(self, frame, end);
	uint64_t waited = is_wait ? end - frame->time : frame->waited;
	if (!waited)
		return;
	VEC_LAST(&self->frames).waited += waited;
	if (!(VEC_LAST(&self->frames).scope.flags & SCOPE_SHOWN))
		return;
	enqueue_new(self, EVENT_ENTER, HIDDEN_ARC, end - waited, no_payload);
	enqueue_new(self, EVENT_EXIT, HIDDEN_ARC, end, no_payload);
	if (self->kept_frames == self->frames.count)
		keep_all(self);
}

static inline void close_frame(struct stack_filter *self, struct event event,
			       struct payload payload)
{
	const struct frame *frame = pop_frame(self, event.time, event.kind == EVENT_LEFT_OPEN);
	if (!frame) {
		if (UNLIKELY(self->all_flags & ACTION_CALLER) && self->filter->keeps_placeholders)
			keep_waiting_apart(self, event.time);
		return;
	}
	if (frame->role == ROLE_PLACEHOLDER)
		enqueue_new(self, event.kind, HIDDEN_ARC, event.time, no_payload);
	else if (frame->role == ROLE_SHOWN && LIKELY(self->tracing == TRACING_ON))
		enqueue(self, event, payload);
	else if (frame->role == ROLE_SHOWN)
		enqueue_cut(self, event.arc, event.time);
	keep_all(self);
}

static void pass_run(struct stack_filter *self, struct event_batch run)
{
	if (run.count >= LONG_RUN) {
		deliver(self);
		self->next->consume(self->next, &run);
		return;
	}
	for (size_t i = 0; i < run.count; i++)
		enqueue(self, run.events[i], event_payload(&run, run.events[i]));
	keep_all(self);
}

/* Takes the plain calls below the innermost frame, up to its exit or any other event. */
static const struct event *take_plain_calls(struct stack_filter *self,
					    const struct event_batch *batch,
					    const struct event *first)
{
	struct frame *top = &VEC_LAST(&self->frames);
	const struct arc_rule *rules = self->filter->arcs.items;
	const struct event *event = first, *end = batch->events + batch->count;
	uint32_t harmless = top->plain_calls == PLAIN_SKIPPED ? RULE_ERASED | ACTION_HIDE : 0;
	size_t open = top->plain_frames;
	for (; event < end && event->kind != EVENT_NOTE; event++) {
		size_t step = event_opens(*event) ? 1 : -1;
		if (((rules[event->arc].flags & ~harmless) != RULE_KNOWN) |
		    (open + step == SIZE_MAX))
			break;
		open += step;
	}
	top->plain_frames = open;
	if (top->plain_calls == PLAIN_PASSED)
		pass_run(self, (struct event_batch){ first, event - first, batch->payloads });
	return event;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct stack_filter *self = CONTAINER_OF(sink, struct stack_filter, sink);
	const struct timeline *timeline = &self->filter->timeline;
	const struct event *end = batch->events + batch->count;
	VEC_RESIZE(&self->filter->arcs, self->filter->catalog->arcs.count);
	for (const struct event *event = batch->events; event < end; event++) {
		if (UNLIKELY(VEC_LAST(&self->frames).role == ROLE_WAIT) &&
		    stack_filter_end_wait(self, *event, event_payload(batch, *event)))
			continue;
		if (VEC_LAST(&self->frames).plain_calls != PLAIN_EXAMINED &&
		    (event = take_plain_calls(self, batch, event)) == end)
			break;
		struct payload payload = event_payload(batch, *event);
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
			stack_filter_take_note(self, *event, payload);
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
	event_buffer_free(&self->queue);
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
	bool needs_every_frame = self->all_flags & ACTION_BACKTRACE || rules->options.max_stack;
	bool needs_every_wait = self->all_flags & ACTION_CALLER && filter->keeps_placeholders;
	self->may_skip = !needs_every_frame && !needs_every_wait &&
			 !(self->all_flags & (ACTION_TIME | ACTION_FOCUS));
	self->may_pass =
		!needs_every_frame && !(self->all_flags & (ACTION_CALLER | SWITCH_ACTIONS));
	self->cursor = timeline_start(&filter->timeline);
	self->tracing = next ? self->cursor.tracing : TRACING_ON;
	struct scope scope = {
		.min_time_ns = rules->options.min_time_ns,
		.levels_left = rules->options.depth ? rules->options.depth : UINT32_MAX,
		.min_size = rules->options.min_size,
		.flags = rules->all_flags & ACTION_FILTER ? SCOPE_OUTSIDE_FILTER : 0,
	};
	VEC_PUSH(&self->frames,
		 (struct frame){ .scope = scope, .plain_calls = plain_calls_below(self, &scope) });
	keep_all(self);
	return &self->sink;
}
