/* Shows a thread's time off the CPU as a call, so that views count it like any other. */
#include "utils/trace/payload.h"
#include "utils/trace/walk/stages.h"

struct scheduler {
	struct event_sink sink;
	struct event_sink *next;
	const uint32_t *arcs;
	uint32_t open_arc; /* NO_INDEX while the thread runs */
	uint64_t asleep_since;
	const struct event_cursor *cursor;
};

static void give(const struct scheduler *scheduler, struct event event)
{
	scheduler->next->consume(scheduler->next,
				 &(struct event_batch){ .events = &event, .count = 1 });
}

/* Gives the call only once its end is known, so a task that ends asleep leaves nothing open. */
static void wake(struct scheduler *scheduler, uint64_t time)
{
	if (scheduler->open_arc == NO_INDEX)
		return;
	give(scheduler,
	     (struct event){ scheduler->asleep_since, scheduler->open_arc, EVENT_ENTER, 0 });
	give(scheduler, (struct event){ time, scheduler->open_arc, EVENT_EXIT, 0 });
	scheduler->open_arc = NO_INDEX;
}

static size_t depth_change(const struct event_batch *batch)
{
	size_t change = 0;

	for (size_t i = 0; i < batch->count; i++)
		change += (size_t)(event_opens(batch->events[i]) - event_closes(batch->events[i]));
	return change;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct scheduler *scheduler = CONTAINER_OF(sink, struct scheduler, sink);
	size_t depth = 0; /* counted only in a batch that has a switch */

	for (size_t at = 0; at < batch->count; at++) {
		struct event_batch run = { batch->events + at, 0, batch->payloads };

		/* Any event shows that the thread runs again, even if its switch in went unseen. */
		wake(scheduler, run.events->time);
		if (!batch->payloads)
			at = batch->count;
		while (at < batch->count &&
		       !(batch->events[at].kind == EVENT_NOTE &&
			 note_is_switch(note_kind_of(event_payload(batch, batch->events[at])))))
			at++;
		run.count = (size_t)(batch->events + at - run.events);
		if (run.count)
			scheduler->next->consume(scheduler->next, &run);
		if (at == batch->count)
			break;
		enum note_kind kind = note_kind_of(event_payload(batch, batch->events[at]));

		if (run.events == batch->events)
			depth = scheduler->cursor->open_count - depth_change(batch);
		depth += depth_change(&run);
		/* Time outside any call belongs to no row, whether it is spent waiting or not. */
		if (kind != NOTE_SCHED_IN && depth) {
			scheduler->open_arc = scheduler->arcs[kind == NOTE_SCHED_PREEMPTED];
			scheduler->asleep_since = batch->events[at].time;
		}
	}
}

static void finish(struct event_sink *sink)
{
	struct scheduler *scheduler = CONTAINER_OF(sink, struct scheduler, sink);

	scheduler->next->finish(scheduler->next);
	free(scheduler);
}

struct event_sink *schedule_sink(const struct trace *trace, const struct event_cursor *cursor,
				 struct event_sink *next)
{
	struct scheduler *scheduler = NEW(struct scheduler);

	*scheduler = (struct scheduler){ .sink = { consume, finish },
					 .next = next,
					 .cursor = cursor,
					 .arcs = trace->schedule_arcs,
					 .open_arc = NO_INDEX };
	return &scheduler->sink;
}
