/* The plain listing in uftrace's layout: a header, each thread's records, then each processor's. */
#include <inttypes.h>

#include "utils/base/printer.h"
#include "utils/trace/longjmp.h"
#include "utils/trace/scheduler_records.h"
#include "utils/view/listing_values.h"
#include "utils/view/recorded_depths.h"
#include "utils/view/viewers.h"

#define TID_WIDTH 6

/* Tasks come one after another, so they share one sink. */
struct listing {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct selection *selection;
	bool no_args;
	uint8_t word_size;
	struct printer out;
	uint32_t task;
	int32_t tid;
	size_t started_tasks; /* those whose thread has had its line */
	struct recorded_depths recorded;
	u32_vec depths; /* of the open frames */
	byte_vec text;
};

/* A kind with no tag is the walk's own doing, and no record. */
static const char *const tags[] = {
	[EVENT_ENTER] = "entry",	  [EVENT_RESUME] = "resume", [EVENT_EXIT] = "exit ",
	[EVENT_EXIT_ESTIMATED] = "exit ", [EVENT_UNWIND] = "exit ",  [EVENT_SUSPEND] = "suspend",
	[EVENT_NOTE] = "event",
};

static char *start_record(struct listing *self, uint64_t ns, const char *tag, size_t room)
{
	char *at = put_timestamp(printer_reserve(&self->out, room + 5 * NUMBER_ROOM), ns, 0);
	at = put_decimal(put_spaces(at, 1), self->tid, TID_WIDTH);
	return put_string(put_string(put_string(at, ": ["), tag), "] ");
}

static void write_record(struct listing *self, struct event event, const char *name,
			 uint64_t address, uint32_t depth)
{
	char *at = put_string(start_record(self, event.time, tags[event.kind], strlen(name)), name);
	at = put_hex(put_string(at, "("), address, 0);
	at = put_decimal(put_string(at, ") depth: "), depth, 0);
	printer_commit(&self->out, put_string(at, "\n"));
}

/* Returns the stream, for the values to follow. */
static FILE *write_length(struct listing *self, uint64_t ns, const char *tag, struct payload values)
{
	char *at = start_record(self, ns, tag, 0);
	printer_commit(&self->out, at + sprintf(at, "length = %zu\n",
						listing_values_length(values, self->word_size)));
	printer_flush(&self->out);
	return self->out.stream;
}

static void write_frame(struct listing *self, struct event event, struct payload values,
			uint32_t depth)
{
	const struct catalog *catalog = self->selection->catalog;
	uint32_t function = catalog->arcs.items[event.arc].function;
	write_record(self, event, names_function(self->selection->names, function),
		     catalog_shown_address(catalog, function, self->task), depth);
	if (!values.size || self->no_args)
		return;
	if (event_opens(event))
		listing_write_arguments(values, self->word_size, self->selection->names,
					write_length(self, event.time, "args ", values));
	else
		listing_write_result(values, self->word_size, self->selection->names,
				     write_length(self, event.time, "retval", values));
}

static void write_note(struct listing *self, struct event event, struct payload note)
{
	struct payload values = note;
	enum note_kind kind = payload_take_note(&values);
	if (note_is_from_scheduler(kind) || kind == NOTE_BACKTRACE)
		return;
	if (note_has_counters(kind)) {
		write_record(self, event, note_name(kind), note_number(kind), 0);
		listing_write_counters(note, write_length(self, event.time, "data ", values));
		return;
	}
	self->text.count = 0;
	payload_format_note(note, &self->text);
	VEC_PUSH(&self->text, '\n');
	char *at = start_record(self, event.time, tags[event.kind], self->text.count);
	printer_commit(&self->out, put_bytes(at, self->text.items, self->text.count));
}

static bool is_record(const struct listing *self, struct event event)
{
	/* A suspension with a payload says that tracing had been switched off. */
	return tags[event.kind] && event.arc != JUMPED_OVER_ARC &&
	       !(event.kind == EVENT_SUSPEND && event.payload) &&
	       event.time >= self->selection->limits.from_ns;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct listing *self = CONTAINER_OF(sink, struct listing, sink);
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		if (event.kind == EVENT_NOTE) {
			write_note(self, event, event_payload(batch, event));
			continue;
		}
		uint32_t below_caller = self->depths.count ? VEC_LAST(&self->depths) + 1 : 0;
		uint32_t depth =
			event_closes(event) ?
				VEC_POP(&self->depths) :
				VEC_PUSH(&self->depths,
					 recorded_depth_of(&self->recorded, event, below_caller));
		if (is_record(self, event))
			write_frame(self, event, event_payload(batch, event), depth);
	}
}

static void finish(struct event_sink *sink)
{
	printer_flush(&CONTAINER_OF(sink, struct listing, sink)->out);
}

static void start_thread(struct listing *self, int32_t tid)
{
	self->tid = tid;
	fprintf(self->out.stream, "reading %" PRId32 ".dat\n", tid);
}

/* Even a thread with nothing to show gets its line. */
static void start_threads_before(struct listing *self, size_t end)
{
	const struct task *tasks = self->selection->catalog->tasks.items;
	for (; self->started_tasks < end; self->started_tasks++)
		if (!self->started_tasks || tasks[self->started_tasks].tid != self->tid)
			start_thread(self, tasks[self->started_tasks].tid);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct listing *self = CONTAINER_OF(visitor, struct listing, visitor);
	start_threads_before(self, task + (size_t)1);
	self->task = task;
	return &self->sink;
}

/* Whether other threads' tasks lie between those of one that called exec. */
static bool has_scattered_thread(const struct catalog *catalog)
{
	AUTO_MAP struct map seen = { 0 };
	VEC_FOR_EACH (task, &catalog->tasks)
		if ((*map_at(&seen, (uint32_t)task->tid))++ && task[-1].tid != task->tid)
			return true;
	return false;
}

/* A walk for each thread looks over all tasks each time, so it is the last resort. */
static struct error *write_threads(struct listing *self)
{
	const struct catalog *catalog = self->selection->catalog;
	if (!has_scattered_thread(catalog)) {
		TRY(selection_walk(self->selection, WALK_BY_TASK, &self->visitor));
		start_threads_before(self, catalog->tasks.count);
		return NULL;
	}
	AUTO_MAP struct map written = { 0 };
	self->started_tasks = catalog->tasks.count;
	VEC_FOR_EACH (task, &catalog->tasks) {
		if ((*map_at(&written, (uint32_t)task->tid))++)
			continue;
		start_thread(self, task->tid);
		TRY(selection_walk_thread(self->selection, task->tid, &self->visitor));
	}
	return NULL;
}

static int by_cpu_and_time(const void *left, const void *right)
{
	const struct scheduler_record *a = left, *b = right;
	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->time, b->time);
}

static bool is_selected(const struct selection *selection, const struct scheduler_record *record)
{
	const struct filter_options *options = &selection->rules->options;
	const struct walk_limits *limits = &selection->limits;
	bool hides_waits = options->no_sched || selection->rules->locations.count ||
			   selection->rules->all_flags & ACTION_CALLER;
	return walk_limits_have_thread(limits, record->tid) &&
	       walk_limits_have_time(limits, record->time) &&
	       !(hides_waits && note_is_switch(record->kind)) &&
	       !(options->no_sched_preempt && record->kind == NOTE_SCHED_PREEMPTED);
}

static void write_processors(struct listing *self, scheduler_record_vec *records)
{
	VEC_FOR_EACH (record, records)
		record->cpu = record->cpu == NO_INDEX ? 0 : record->cpu;
	VEC_SORT(records, by_cpu_and_time);
	VEC_FOR_EACH (record, records) {
		char *at = printer_reserve(&self->out, 2 * NUMBER_ROOM);
		if (record == records->items || record->cpu != record[-1].cpu)
			printer_commit(&self->out,
				       at + sprintf(at, "%sreading perf-cpu%" PRIu32 ".dat\n",
						    record->cpu ? "" : "\n", record->cpu));
		if (!is_selected(self->selection, record))
			continue;
		const char *name = note_name(record->kind);
		self->tid = record->tid;
		at = start_record(self, record->time, tags[EVENT_NOTE], strlen(name));
		printer_commit(&self->out, at + sprintf(at, "%s(%" PRIu32 ")\n", name,
							note_number(record->kind)));
	}
}

static void write_header(const struct trace *trace, FILE *out)
{
	for (const char *line = trace_file_header(trace), *end; (end = strchr(line, '\n'));
	     line = end + 1)
		fprintf(out, "%s file header: %.*s\n", trace_recorder_name(trace),
			(int)(end - line), line);
	putc('\n', out);
}

struct error *listing_write(struct selection *selection, const struct event_format_options *options,
			    FILE *out)
{
	AUTO_VEC scheduler_record_vec records = { 0 };
	if (!selection->rules->options.no_event)
		TRY(trace_scheduler_records(selection->trace, &records));
	struct listing listing = { .visitor.open_task = open_task,
				   .sink = { consume, finish },
				   .selection = selection,
				   .no_args = options->no_args,
				   .word_size = trace_word_size(selection->trace),
				   .out.stream = out };
	write_header(selection->trace, out);
	recorded_depths_init(&listing.recorded);
	selection->before_filter = &listing.recorded.tap;
	struct error *error = write_threads(&listing);
	selection->before_filter = NULL;
	write_processors(&listing, &records);
	printer_free(&listing.out);
	recorded_depths_free(&listing.recorded);
	VEC_FREE(&listing.depths);
	VEC_FREE(&listing.text);
	return error;
}
