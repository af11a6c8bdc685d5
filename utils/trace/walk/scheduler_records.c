#include "utils/base/by_address.h"
#include "utils/trace/walk/stages.h"

/* Tasks come one after another, so they share one sink. */
struct gatherer {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct catalog *catalog;
	const struct task *task;
	scheduler_record_vec *records;
};

static void take_note(struct gatherer *self, uint64_t time, struct payload note)
{
	struct scheduler_record record = { .time = time,
					   .tid = self->task->tid,
					   .cpu = NO_INDEX,
					   .kind = payload_take_note(&note) };
	struct value value = { .text = "" };

	if (!note_is_from_scheduler(record.kind))
		return;
	if (record.kind == NOTE_TASK_NAME) {
		payload_take_value(&note, &value);
		AUTO_FREE char *name = copy_prefix(value.text, value.text_length);

		record.name = catalog_keep_string(self->catalog, name);
	}
	if (payload_take_value(&note, &value) && value.number <= UINT16_MAX)
		record.cpu = (uint32_t)value.number;
	VEC_PUSH(self->records, record);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	for (size_t at = 0; batch->payloads && at < batch->count; at++) {
		if (batch->events[at].kind == EVENT_NOTE)
			take_note(CONTAINER_OF(sink, struct gatherer, sink), batch->events[at].time,
				  event_payload(batch, batch->events[at]));
	}
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct gatherer *self = CONTAINER_OF(visitor, struct gatherer, visitor);

	self->task = &self->catalog->tasks.items[task];
	return &self->sink;
}

struct error *trace_scheduler_records(struct trace *trace, scheduler_record_vec *out)
{
	struct gatherer gatherer = { .visitor.open_task = open_task,
				     .sink = { consume, event_sink_ignore_end },
				     .catalog = trace->catalog,
				     .records = out };

	if (trace->source->list_scheduler_records)
		trace->source->list_scheduler_records(trace->source, out);
	else if (trace->has_notes)
		TRY(trace_walk(trace, &(struct walk_options){ .limits.all_notes = true },
			       &gatherer.visitor));
	SORT_BY_ADDRESS(out); /* which here is the time */
	return NULL;
}
