/*
 * The notes that triggers add, and which of a task's own are kept: those about a call go with it,
 * those about the thread outlast -t and -C, and the others count as its callees.
 */
#include "utils/trace/filter/stack.h"
#include "utils/trace/payload.h"

static void enqueue_note(struct stack_filter *self, struct event entry, const byte_vec *note)
{
	entry.kind = EVENT_NOTE;
	enqueue(self, entry, payload_of(note));
}

void stack_filter_add_backtrace(struct stack_filter *self, struct event entry)
{
	const struct arc *arcs = self->filter->catalog->arcs.items;
	AUTO_VEC byte_vec note = { 0 };
	payload_put_note(&note, NOTE_BACKTRACE);
	for (size_t i = 1; i < self->frames.count; i++) {
		uint32_t function = arcs[self->frames.items[i].arc].function;
		const char *name = names_function_unescaped(self->filter->names, function);
		payload_put_value(&note, &(struct value){ .type = VALUE_STRING,
							  .size = sizeof(function),
							  .number = function + 1,
							  .text = name,
							  .text_length = strlen(name) });
	}
	enqueue_note(self, entry, &note);
}

void stack_filter_add_call_site(struct stack_filter *self, struct event entry)
{
	AUTO_VEC byte_vec note = { 0 };
	payload_put_note(&note, NOTE_CALL_SITE);
	payload_put_string(&note, call_sites_describe(self->filter->call_sites, entry.arc));
	enqueue_note(self, entry, &note);
}

static bool switch_is_wanted(const struct stack_filter *self, enum note_kind kind)
{
	const struct filter_rules *rules = self->filter->rules;
	/* Unless it starts the thread, one that comes here ends a wait that was left out. */
	if (kind == NOTE_SCHED_IN && !self->is_newborn)
		return false;
	if (rules->options.no_outer_sched && self->frames.count == 1 &&
	    !self->frames.items[0].plain_frames)
		return false;
	return !rules->options.no_sched && !rules->locations.count &&
	       !(kind == NOTE_SCHED_PREEMPTED && rules->options.no_sched_preempt);
}

/* Other threads' waits make no sense without these, so a recording keeps them from any call. */
static bool is_kept_lock_note(const struct stack_filter *self, enum note_kind kind)
{
	return kind == NOTE_LOCK && self->filter->is_recording;
}

static bool outlasts_call(const struct stack_filter *self, enum note_kind kind)
{
	return note_is_about_thread(kind) || is_kept_lock_note(self, kind);
}

static bool note_is_wanted(const struct stack_filter *self, enum note_kind kind)
{
	const struct filter_options *options = &self->filter->rules->options;
	const struct frame *top = &VEC_LAST(&self->frames);
	const struct scope *scope = &top->scope;
	bool is_in_shown_call =
		top->plain_frames ? top->plain_calls == PLAIN_PASSED : top->role == ROLE_SHOWN;
	if (self->tracing != TRACING_ON)
		return false;
	if (is_kept_lock_note(self, kind))
		return true;
	switch (kind) {
	case NOTE_WOKEN:
		return self->has_kept_wait;
	case NOTE_BACKTRACE:
		return is_visible(scope);
	case NOTE_CALL_SITE:
	case NOTE_NATIVE_STACK:
		return is_in_shown_call;
	case NOTE_READ_STATM:
	case NOTE_DIFF_STATM:
	case NOTE_READ_PAGE_FAULT:
	case NOTE_DIFF_PAGE_FAULT:
		/* When recording, --no-event is only about the events that nobody asked for. */
		return is_in_shown_call && (!options->no_event || self->filter->is_recording);
	case NOTE_PROBE:
		return is_visible(scope) && (!options->no_event || self->filter->is_recording);
	case NOTE_TASK_NAME:
	case NOTE_TASK_NEW:
	case NOTE_TASK_EXIT:
		return !options->no_event && is_visible(scope);
	case NOTE_SCHED_IN:
	case NOTE_SCHED_PREEMPTED:
	case NOTE_SCHED_OUT:
		if (!switch_is_wanted(self, kind))
			return false;
		/* fall through */
	default:
		return !options->no_event && is_visible(scope) &&
		       !(self->all_flags & ACTION_CALLER);
	}
}

void stack_filter_take_note(struct stack_filter *self, struct event event, struct payload payload)
{
	enum note_kind kind = note_kind_of(payload);
	bool is_wanted = kind == NOTE_GAP || note_is_wanted(self, kind);
	self->is_newborn = kind == NOTE_TASK_NEW;
	self->has_kept_wait = false;
	if (!is_wanted)
		return;
	if (kind == NOTE_SCHED_OUT || kind == NOTE_SCHED_PREEMPTED)
		VEC_PUSH(&self->frames, (struct frame){ .scope = VEC_LAST(&self->frames).scope,
							.time = event.time,
							.queued_before = queued_count(self),
							.role = ROLE_WAIT,
							.is_candidate = true });
	if (kind == NOTE_GAP)
		self->last_gap_time = event.time;
	enqueue(self, event, payload);
	if (outlasts_call(self, kind))
		self->thread_notes_end = queued_count(self);
	if (kind == NOTE_GAP || self->kept_frames == self->frames.count)
		keep_all(self);
}

void stack_filter_take_back_calls(struct stack_filter *self, size_t queued_before)
{
	struct event_batch queued = event_buffer_batch(&self->queue);
	struct event_buffer spared = { 0 };
	size_t first = queued_before - self->delivered_events;
	for (size_t i = first; i < queued.count; i++) {
		struct payload payload = event_payload(&queued, queued.events[i]);
		if (queued.events[i].kind == EVENT_NOTE &&
		    outlasts_call(self, note_kind_of(payload)))
			event_buffer_add(&spared, queued.events[i], payload);
	}
	struct event_batch notes = event_buffer_batch(&spared);
	event_buffer_truncate(&self->queue, first);
	event_buffer_add_batch(&self->queue, &notes);
	event_buffer_free(&spared);
	self->thread_notes_end = queued_count(self);
	if (self->kept_frames == self->frames.count)
		keep_all(self);
}

bool stack_filter_end_wait(struct stack_filter *self, struct event event, struct payload payload)
{
	/* Another program's message does not wake the thread. */
	if (event.kind == EVENT_NOTE && note_kind_of(payload) == NOTE_EXTERNAL) {
		stack_filter_take_note(self, event, payload);
		return true;
	}
	bool is_sched_in = event.kind == EVENT_NOTE && note_kind_of(payload) == NOTE_SCHED_IN;
	self->last_time = event.time;
	if (pop_frame(self, event.time, false)) {
		if (is_sched_in)
			enqueue(self, event, payload);
		self->has_kept_wait = true;
		keep_all(self);
	}
	return is_sched_in;
}
