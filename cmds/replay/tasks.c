/* Turns each task's events into lines, and lists the calls that never ended. */
#include <inttypes.h>

#include "cmds/replay/line.h"
#include "utils/base/log.h"
#include "utils/base/units.h"
#include "utils/trace/longjmp.h"

/* When following, an entry waits this long for its exit before it is shown alone. */
#define PATIENCE_NS (500 * NS_PER_MS)

struct open_calls {
	uint32_t task;
	u32_vec functions; /* innermost first */
};

struct replay {
	struct walk_visitor visitor;
	const struct replay_options *options;
	struct selection *selection;
	struct line_printer *printer;
	VEC(struct open_calls) unfinished;
	struct map running; /* tid -> struct task_replay */
	bool has_news; /* since the walk was last idle */
	uint64_t last_news_ns;
};

struct task_replay {
	struct event_sink sink;
	struct replay *replay;
	struct folder *folder;
	struct open_calls open_calls;
	u64_vec starts; /* of the open frames */
	size_t unindented; /* of those, the outermost that add no indentation */
	bool parent_is_left_out;
	size_t fork_depth; /* its parent's, until it has frames of its own */
	uint64_t first_time; /* of its first line */
	uint64_t wait_start;
	uint32_t wait_number; /* 0 while it runs */
	uint32_t entered_arc;
	bool just_entered;
};

/* These return whether the event has a line. */
static inline bool open_frame(struct task_replay *self, struct event event, struct line *line)
{
	VEC_PUSH(&self->starts, event.time);
	if (UNLIKELY(event.kind == EVENT_INHERIT) && self->parent_is_left_out && !self->first_time)
		self->unindented = self->starts.count;
	self->fork_depth = 0;
	self->entered_arc = event.arc;
	line->kind = event.kind == EVENT_ENTER ? LINE_ENTRY : LINE_RESUME;
	bool is_shown = event.kind != EVENT_INHERIT &&
			event.time >= self->replay->selection->limits.from_ns;
	self->just_entered = is_shown && event.kind == EVENT_ENTER;
	return is_shown;
}

static inline bool close_frame(struct task_replay *self, struct event event, struct line *line)
{
	uint64_t start = VEC_POP(&self->starts);
	/* As in uftrace, a call that began before -r counts from the first line in range. */
	bool began_before = start < self->replay->selection->limits.from_ns;
	if (UNLIKELY(began_before))
		start = self->first_time ?: event.time;
	line->duration = event.time - start;
	self->unindented = MIN(self->unindented, self->starts.count);
	line->depth = self->starts.count - self->unindented;
	line->follows_own_start = self->just_entered && self->entered_arc == event.arc;
	self->just_entered = false;
	switch (event.kind) {
	case EVENT_LEFT_OPEN:
		if (!began_before)
			VEC_PUSH(&self->open_calls.functions, line->function);
		return false;
	case EVENT_SUSPEND:
		/* With a payload, tracing had been switched off. */
		line->kind = LINE_SUSPEND;
		return !event.payload;
	default:
		line->kind = event.kind == EVENT_EXIT_ESTIMATED && log_is_verbose ?
				     LINE_ESTIMATED_EXIT :
				     LINE_EXIT;
		return event.arc != JUMPED_OVER_ARC;
	}
}

/* The kernel notes a child while its parent is inside fork(). */
static size_t depth_of_parent(const struct task_replay *self)
{
	const struct task *task =
		&self->replay->selection->catalog->tasks.items[self->open_calls.task];
	const uint64_t *found = map_find(&self->replay->running, (uint32_t)task->parent_pid);

	if (!task->is_forked || task->tid != task->pid || !found)
		return 0;
	const struct task_replay *parent = (const struct task_replay *)(uintptr_t)*found;

	return parent->starts.count - parent->unindented;
}

static bool take_note(struct task_replay *self, struct event event, struct line *line)
{
	enum note_kind kind = note_kind_of(line->payload);
	/* The filter passes only the waits inside calls, though it may hide those. */
	bool is_in_hidden_call =
		note_is_switch(kind) && self->replay->selection->rules->all_flags & ACTION_HIDE;
	bool needs_call = kind != NOTE_GAP && kind != NOTE_BACKTRACE && kind != NOTE_PROBE &&
			  !is_in_hidden_call;
	line->kind = LINE_NOTE;
	line->depth += self->fork_depth;
	if (kind == NOTE_TASK_NEW)
		self->fork_depth = depth_of_parent(self);
	if (kind == NOTE_BACKTRACE && event.time < self->replay->selection->limits.from_ns)
		return false;
	if (kind == NOTE_CALL_SITE)
		return self->just_entered && !self->replay->options->no_callsite;
	if (kind == NOTE_SCHED_IN && self->wait_number) {
		line->wait_number = self->wait_number;
		line->duration = event.time - self->wait_start;
		line->follows_own_start = true;
	}
	if (kind != NOTE_EXTERNAL) {
		self->wait_number =
			note_is_switch(kind) && kind != NOTE_SCHED_IN ? note_number(kind) : 0;
		self->wait_start = event.time;
	}
	self->just_entered = false;
	return !needs_call || self->starts.count || self->replay->options->event_full;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_replay *self = CONTAINER_OF(sink, struct task_replay, sink);
	struct replay *replay = self->replay;
	const struct arc *arcs = replay->selection->catalog->arcs.items;
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		struct line line = { .task = self->open_calls.task,
				     .function = NO_INDEX,
				     .depth = self->starts.count - self->unindented,
				     .time = event.time };
		if (UNLIKELY(event.payload)) {
			line.hides_values = event.kind != EVENT_NOTE && replay->options->no_args;
			if (!line.hides_values)
				line.payload = event_payload(batch, event);
		}
		if (LIKELY(event.kind != EVENT_NOTE && event.arc != JUMPED_OVER_ARC))
			line.function = arcs[event.arc].function;
		bool has_line = event_opens(event)  ? open_frame(self, event, &line) :
				event_closes(event) ? close_frame(self, event, &line) :
						      take_note(self, event, &line);
		if (!has_line)
			continue;
		self->first_time = self->first_time ?: event.time;
		if (self->folder)
			folder_take(self->folder, &line);
		else
			line_printer_take(replay->printer, &line);
	}
	replay->has_news = true;
	replay->visitor.stop |= line_printer_has_failed(replay->printer);
}

static void finish(struct event_sink *sink)
{
	struct task_replay *self = CONTAINER_OF(sink, struct task_replay, sink);
	if (self->folder) {
		folder_flush(self->folder);
		folder_free(self->folder);
	}
	if (self->open_calls.functions.count)
		VEC_PUSH(&self->replay->unfinished, self->open_calls);
	int32_t tid = self->replay->selection->catalog->tasks.items[self->open_calls.task].tid;
	const uint64_t *latest = map_find(&self->replay->running, (uint32_t)tid);
	if (latest && *latest == (uintptr_t)self)
		map_remove(&self->replay->running, (uint32_t)tid);
	VEC_FREE(&self->starts);
	free(self);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct replay *replay = CONTAINER_OF(visitor, struct replay, visitor);
	struct task_replay *self = NEW(struct task_replay);
	self->sink = (struct event_sink){ consume, finish };
	self->replay = replay;
	self->open_calls.task = task;
	const struct task *run_info = &replay->selection->catalog->tasks.items[task];
	self->parent_is_left_out =
		run_info->is_forked &&
		!walk_limits_have_thread(&replay->selection->limits, run_info->parent_pid);
	*map_at(&replay->running, (uint32_t)run_info->tid) = (uintptr_t)self;
	self->folder = replay->options->fold ? folder_new(replay->printer) : NULL;
	return &self->sink;
}

static void idle(struct walk_visitor *visitor)
{
	struct replay *replay = CONTAINER_OF(visitor, struct replay, visitor);
	if (replay->has_news)
		replay->last_news_ns = monotonic_ns();
	replay->has_news = false;
	fflush(line_printer_flush(replay->printer,
				  monotonic_ns() - replay->last_news_ns > PATIENCE_NS));
	visitor->stop |= line_printer_has_failed(replay->printer);
}

static int compare_tasks(const void *left, const void *right)
{
	return COMPARE(((const struct open_calls *)left)->task,
		       ((const struct open_calls *)right)->task);
}

static void print_unfinished(struct replay *replay, FILE *stream)
{
	const struct catalog *catalog = replay->selection->catalog;
	AUTO_MAP struct map last_task_of_tid = { 0 };
	for (size_t i = 0; replay->unfinished.count && i < catalog->tasks.count; i++)
		*map_at(&last_task_of_tid, (uint32_t)catalog->tasks.items[i].tid) = i;
	VEC_SORT(&replay->unfinished, compare_tasks);
	bool has_heading = false;
	VEC_FOR_EACH (calls, &replay->unfinished) {
		int32_t tid = catalog->tasks.items[calls->task].tid;
		uint32_t last = *map_at(&last_task_of_tid, (uint32_t)tid);
		/* A call of exec does not return, and the thread goes on. */
		if (last != calls->task && !catalog->tasks.items[last].is_forked &&
		    catalog->tasks.items[last].pid == tid && !replay->selection->limits.to_ns)
			continue;
		if (!has_heading)
			fputs("\ntracer stopped tracing with remaining functions\n"
			      "================================================\n",
			      stream);
		has_heading = true;
		fprintf(stream, "task: %" PRId32 "\n", tid);
		size_t depth = calls->functions.count;
		VEC_FOR_EACH (function, &calls->functions)
			fprintf(stream, "[%zu] %s\n", --depth,
				names_function(replay->selection->names, *function));
		fputc('\n', stream);
	}
}

struct error *replay_tasks(const struct replay_options *options, struct selection *selection,
			   struct line_printer *printer)
{
	struct replay replay = { .visitor = { .open_task = open_task, .idle = idle },
				 .options = options,
				 .selection = selection,
				 .printer = printer };
	enum walk_order order = options->fold && !options->follow ? WALK_BY_TASK : WALK_BY_TIME;
	struct error *error = selection_walk(selection, order, &replay.visitor);
	print_unfinished(&replay, line_printer_flush(printer, true));
	VEC_FOR_EACH (calls, &replay.unfinished)
		VEC_FREE(&calls->functions);
	VEC_FREE(&replay.unfinished);
	map_free(&replay.running);
	return error;
}
