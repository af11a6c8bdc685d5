/* The parts of a walk. A task's reader pushes its cursor's events through the sinks it needs. */
#pragma once

#include "utils/trace/source.h"
#include "utils/trace/walk.h"

struct task_reader {
	const struct trace *trace;
	struct event_cursor *cursor;
	struct event_sink *first;
	bool has_stages; /* limits or a filter */
	bool is_past_limit;
	bool is_plain; /* the next batch will reach the last sink as it is, if it has no payloads */
};

/* When its first event is, of those that walks give. */
uint64_t task_start_ns(const struct trace *trace, uint32_t task, const struct walk_limits *limits);
/* Whether the task may have events within the limits. */
bool task_is_within(const struct trace *trace, uint32_t task, const struct walk_limits *limits);
/* The reader must stay where it is until it is closed. */
void task_reader_open(struct task_reader *reader, struct trace *trace, uint32_t task,
		      const struct walk_options *options, struct event_sink *last);
/* Pushes one batch. False when there is no more, at least for now. */
bool task_reader_pump(struct task_reader *reader);
/* The same, offering room for LENT_EVENTS. A batch that is put there comes whole and alone. */
bool task_reader_pump_into(struct task_reader *reader, struct event *room);
/* Finishes the sinks, after closing the open frames if the task was read to its end. */
void task_reader_close(struct task_reader *reader, bool at_end);

/* Applies the limits of depth and time exactly. Sets `is_past_limit` when it wants no more. */
struct event_sink *limits_sink(const struct walk_limits *limits, bool *is_past_limit,
			       struct event_sink *next);
/* Turns scheduler notes into calls. It takes its batches straight from `cursor`. */
struct event_sink *schedule_sink(const struct trace *trace, const struct event_cursor *cursor,
				 struct event_sink *next);

/* Asks the visitor for its sink only when there is something to give it. */
struct lazy_sink {
	struct event_sink sink;
	struct walk_visitor *visitor;
	uint32_t task;
	struct event_sink *consumer;
	bool is_declined;
};

struct lazy_sink lazy_sink_for(struct walk_visitor *visitor, uint32_t task);

static inline struct error *walk_outcome(const struct trace *trace, struct walk_visitor *visitor)
{
	return TAKE(visitor->error) ?: trace_refuse_damage(trace);
}

/* Decodes on a second thread. False, with nothing done, if none can be started. */
bool walk_by_task_ahead(struct trace *trace, const struct walk_options *options,
			struct walk_visitor *visitor);
void walk_by_time(struct trace *trace, const struct walk_options *options,
		  struct walk_visitor *visitor);

/* Gives `next` an EVENT_LEFT_OPEN for each of the frames, innermost first. */
void close_open_frames(const uint32_t *arcs, size_t count, uint64_t time, struct event_sink *next);
