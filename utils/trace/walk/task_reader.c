/* One task's part in a walk: its cursor, and the chain of sinks that follows. */
#include "utils/trace/walk/stages.h"

uint64_t task_start_ns(const struct trace *trace, uint32_t task, const struct walk_limits *limits)
{
	const struct task_summary *summary = &trace->summaries.items[task];

	return limits->all_notes && summary->born_ns ? summary->born_ns : summary->first_ns;
}

bool task_is_within(const struct trace *trace, uint32_t task, const struct walk_limits *limits)
{
	const struct task_summary *summary = &trace->summaries.items[task];

	return walk_limits_have_thread(limits, trace->catalog->tasks.items[task].tid) &&
	       summary->events && summary->last_ns >= limits->from_ns &&
	       (!limits->to_ns || (task_start_ns(trace, task, limits) <= limits->to_ns &&
				   limits->from_ns <= limits->to_ns));
}

void task_reader_open(struct task_reader *reader, struct trace *trace, uint32_t task,
		      const struct walk_options *options, struct event_sink *last)
{
	const struct walk_limits *limits = &options->limits;

	*reader = (struct task_reader){ .trace = trace, .first = last };
	if (options->filter)
		reader->first = options->filter->wrap(options->filter, task, reader->first);
	if (limits->depth || limits->from_ns || limits->to_ns)
		reader->first = limits_sink(limits, &reader->is_past_limit, reader->first);
	reader->has_stages = reader->first != last;
	reader->cursor = trace->source->open_cursor(trace->source, task, limits);
	if (trace->schedule_as_calls && !limits->all_notes)
		reader->first = schedule_sink(trace, reader->cursor, reader->first);
}

bool task_reader_pump_into(struct task_reader *reader, struct event *room)
{
	struct event_batch batch;

	reader->cursor->lent = reader->is_plain ? room : NULL;
	if (reader->is_past_limit || reader->trace->refusal ||
	    !reader->cursor->next(reader->cursor, &batch))
		return false;
	/* After a note the thread may be asleep, and its next event then brings a call with it. */
	reader->is_plain = !reader->has_stages && !batch.payloads;
	reader->first->consume(reader->first, &batch);
	return true;
}

bool task_reader_pump(struct task_reader *reader)
{
	return task_reader_pump_into(reader, NULL);
}

void close_open_frames(const uint32_t *arcs, size_t count, uint64_t time, struct event_sink *next)
{
	struct event events[256];

	while (count) {
		struct event_batch batch = { .events = events };

		while (count && batch.count < COUNT_OF(events))
			events[batch.count++] = (struct event){ .time = time,
								.arc = arcs[--count],
								.kind = EVENT_LEFT_OPEN };
		next->consume(next, &batch);
	}
}

void task_reader_close(struct task_reader *reader, bool at_end)
{
	if (at_end && !reader->is_past_limit)
		close_open_frames(reader->cursor->open_arcs, reader->cursor->open_count,
				  reader->cursor->end_ns, reader->first);
	reader->first->finish(reader->first);
	reader->cursor->close(reader->cursor);
	reader->cursor = NULL;
}
