#include "utils/trace/external.h"

#include <errno.h>

#include "utils/base/by_address.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/base/units.h"
#include "utils/trace/payload.h"

struct message {
	uint64_t time;
	const char *text;
	uint32_t task;
};

struct external_messages {
	struct text_file file;
	VEC(struct message) all; /* by time */
};

void external_messages_free(struct external_messages *messages)
{
	text_file_close(&messages->file);
	VEC_FREE(&messages->all);
	free(messages);
}

static void read_lines(struct external_messages *messages, const char *path,
		       const struct walk_limits *limits)
{
	bool has_warned = false;

	for (char *line; (line = text_file_line(&messages->file));) {
		line = text_trim(line);
		if (!*line || *line == '#')
			continue;
		/* Not "s", which would make a time of "5m". */
		AUTO_FREE char *seconds = format_string("%s sec", strsep(&line, " \t"));
		uint64_t time;
		AUTO(error_free) struct error *error = parse_duration(seconds, &time);

		if (error && !has_warned)
			log_warning("%s:%zu: a line must begin with a timestamp, as in "
				    "'12.000345678 text'; such lines are left out",
				    path, messages->file.line_number);
		has_warned |= error != NULL;
		if (!error && walk_limits_have_time(limits, time))
			VEC_PUSH(&messages->all, { time, line ? text_trim(line) : "", NO_INDEX });
	}
	SORT_BY_ADDRESS(&messages->all); /* which here is the time */
}

/* Walks by time, to find each message's task. */
struct assigner {
	struct walk_visitor visitor;
	struct message *next, *end;
	uint32_t last_task;
};

struct task_watcher {
	struct event_sink sink;
	struct assigner *assigner;
	uint32_t task;
};

static void watch(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_watcher *self = CONTAINER_OF(sink, struct task_watcher, sink);
	struct assigner *assigner = self->assigner;

	for (size_t at = 0; at < batch->count; at++) {
		while (assigner->next < assigner->end &&
		       assigner->next->time < batch->events[at].time)
			assigner->next++->task =
				assigner->last_task == NO_INDEX ? self->task : assigner->last_task;
		assigner->last_task = self->task;
	}
	assigner->visitor.stop = assigner->next == assigner->end;
}

static void end_watch(struct event_sink *sink)
{
	free(CONTAINER_OF(sink, struct task_watcher, sink));
}

static struct event_sink *start_watch(struct walk_visitor *visitor, uint32_t task)
{
	struct task_watcher *self = NEW(struct task_watcher);

	*self = (struct task_watcher){ { watch, end_watch },
				       CONTAINER_OF(visitor, struct assigner, visitor),
				       task };
	return &self->sink;
}

struct error *external_messages_load(struct trace *trace, const struct walk_limits *limits,
				     struct external_messages **out)
{
	AUTO(external_messages_free)
	struct external_messages *messages = NEW(struct external_messages);
	AUTO_FREE char *path = format_string("%s/" EXTERNAL_FILE, trace_directory(trace));
	AUTO(error_free) struct error *error = text_file_open(path, GIB, &messages->file);

	*out = NULL;
	if (error)
		return error->code == ENOENT ? NULL : TAKE(error);
	read_lines(messages, path, limits);
	if (!messages->all.count)
		return NULL;
	struct assigner assigner = { .visitor.open_task = start_watch,
				     .next = messages->all.items,
				     .end = messages->all.items + messages->all.count,
				     .last_task = NO_INDEX };
	struct walk_options options = { .order = WALK_BY_TIME, .limits = *limits };

	options.limits.depth = 0;
	options.limits.all_notes = false;
	TRY(trace_walk(trace, &options, &assigner.visitor));
	while (assigner.next < assigner.end)
		assigner.next++->task = assigner.last_task;
	*out = TAKE(messages);
	return NULL;
}

struct message_sink {
	struct event_sink sink;
	struct event_sink *next;
	const struct message *message, *end;
	uint32_t task;
};

/* The time of the task's next message. */
static uint64_t next_time(struct message_sink *self)
{
	while (self->message < self->end && self->message->task != self->task)
		self->message++;
	return self->message < self->end ? self->message->time : UINT64_MAX;
}

static void give_messages_before(struct message_sink *self, uint64_t time)
{
	for (; next_time(self) < time; self->message++) {
		AUTO_VEC byte_vec note = { 0 };
		struct event event = { self->message->time, 0, EVENT_NOTE, 1 };

		payload_put_note(&note, NOTE_EXTERNAL);
		payload_put_string(&note, self->message->text);
		self->next->consume(
			self->next,
			&(struct event_batch){ &event, 1,
					       &(struct payload){ note.items, note.count } });
	}
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct message_sink *self = CONTAINER_OF(sink, struct message_sink, sink);

	for (size_t at = 0; at < batch->count;) {
		struct event_batch run = { batch->events + at, 0, batch->payloads };

		give_messages_before(self, run.events->time);
		for (uint64_t until = next_time(self);
		     at < batch->count && batch->events[at].time <= until; at++)
			run.count++;
		self->next->consume(self->next, &run);
	}
}

static void finish(struct event_sink *sink)
{
	struct message_sink *self = CONTAINER_OF(sink, struct message_sink, sink);

	give_messages_before(self, UINT64_MAX);
	self->next->finish(self->next);
	free(self);
}

struct event_sink *external_messages_sink(const struct external_messages *messages, uint32_t task,
					  struct event_sink *next)
{
	struct message_sink *self = NEW(struct message_sink);

	*self = (struct message_sink){ .sink = { consume, finish },
				       .next = next,
				       .message = messages->all.items,
				       .end = messages->all.items + messages->all.count,
				       .task = task };
	return &self->sink;
}
