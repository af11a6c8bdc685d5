/* The plain listing in uftrace's layout: a header, each thread's records, then each processor's. */
#include <inttypes.h>

#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/trace/uftrace/header.h"
#include "utils/trace/uftrace/longjmp.h"
#include "utils/trace/uftrace/recorded_depths.h"
#include "utils/trace/uftrace/scheduler_records.h"
#include "utils/trace/uftrace/task_records.h"
#include "utils/view/listing_bytes.h"
#include "utils/view/listing_values.h"
#include "utils/view/viewers.h"

#define TID_WIDTH 6

/* Tasks come one after another, so they share one sink. */
struct listing {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct selection *selection;
	bool no_args;
	bool shows_bytes;
	uint8_t word_size;
	struct printer out;
	struct hex_lines hex;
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
	if (!self->shows_bytes)
		return;
	enum uf_record_kind kind = event_opens(event)  ? UF_ENTRY :
				   event_closes(event) ? UF_EXIT :
							 UF_EVENT;
	hex_lines_record(&self->hex, (struct uf_record){ event.time, address, depth, kind,
							 event.payload != 0 });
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
	if (self->shows_bytes)
		hex_lines_values(&self->hex, values, self->word_size);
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
		if (self->shows_bytes)
			hex_lines_values(&self->hex, values, self->word_size);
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
	self->hex.offset = 0;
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
static void write_threads(struct listing *self)
{
	const struct catalog *catalog = self->selection->catalog;
	if (!has_scattered_thread(catalog)) {
		selection_walk(self->selection, WALK_BY_TASK, &self->visitor);
		start_threads_before(self, catalog->tasks.count);
		return;
	}
	AUTO_MAP struct map written = { 0 };
	self->started_tasks = catalog->tasks.count;
	VEC_FOR_EACH (task, &catalog->tasks) {
		if ((*map_at(&written, (uint32_t)task->tid))++)
			continue;
		start_thread(self, task->tid);
		selection_walk_thread(self->selection, task->tid, &self->visitor);
	}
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
		if (record == records->items || record->cpu != record[-1].cpu) {
			printer_commit(&self->out,
				       at + sprintf(at, "%sreading perf-cpu%" PRIu32 ".dat\n",
						    record->cpu ? "" : "\n", record->cpu));
			self->hex.offset = 0;
		}
		if (!is_selected(self->selection, record))
			continue;
		const char *name = note_name(record->kind);
		self->tid = record->tid;
		at = start_record(self, record->time, tags[EVENT_NOTE], strlen(name));
		printer_commit(&self->out, at + sprintf(at, "%s(%" PRIu32 ")\n", name,
							note_number(record->kind)));
		if (self->shows_bytes)
			hex_lines_scheduler_record(&self->hex, record);
	}
}

static void write_label(const struct trace *trace, const char *label, FILE *out)
{
	fprintf(out, "%s file header: %-13s = ", trace_recorder_name(trace), label);
}

/* `names` are those of the bits from 0, separated by spaces. */
static void write_bits(uint64_t bits, const char *names, FILE *out)
{
	const char *separator = "";
	fprintf(out, "%#" PRIx64 " (", bits);
	for (; *names; bits >>= 1, names += strspn(names, " ")) {
		int length = (int)strcspn(names, " ");
		if (bits & 1) {
			fprintf(out, "%s%.*s", separator, length, names);
			separator = " | ";
		}
		names += length;
	}
	fputs(")\n", out);
}

static void write_header(struct listing *self, bool has_scheduler_records)
{
	const struct trace *trace = self->selection->trace;
	FILE *out = self->out.stream;
	struct trace_header header = trace_header(trace);
	header.features |= has_scheduler_records ? FEATURE_PERF_EVENT : 0;
	write_label(trace, "magic", out);
	for (size_t at = 0; at < HEADER_MAGIC_SIZE; at++)
		fprintf(out, "%02x", (uint8_t)header.magic[at]);
	putc('\n', out);
	write_label(trace, "version", out);
	fprintf(out, "%" PRIu32 "\n", header.version);
	write_label(trace, "header size", out);
	fprintf(out, "%" PRIu32 "\n", header.size);
	write_label(trace, "endian", out);
	fputs("1 (little)\n", out);
	write_label(trace, "class", out);
	fprintf(out, "%d (%d bit)\n", header.word_size / 4, header.word_size * 8);
	write_label(trace, "features", out);
	write_bits(header.features,
		   "PLTHOOK TASK_SESSION KERNEL ARGUMENT RETVAL SYM_REL_ADDR MAX_STACK EVENT "
		   "PERF_EVENT AUTO_ARGS DEBUG_INFO ESTIMATE_RETURN",
		   out);
	write_label(trace, "info", out);
	write_bits(header.info,
		   "EXE_NAME EXE_BUILD_ID EXIT_STATUS CMDLINE CPUINFO MEMINFO OSINFO TASKINFO "
		   "USAGEINFO LOADINFO ARG_SPEC RECORD_DATE PATTERN_TYPE VERSION",
		   out);
	if (self->shows_bytes)
		hex_lines_header(&self->hex, &header);
	printer_flush(&self->out);
	putc('\n', out);
}

static void write_task_records(const struct trace *trace, FILE *out)
{
	AUTO_VEC task_record_vec records = { 0 };
	AUTO_MAP struct map tids = { 0 };
	trace_task_records(trace, &records);
	VEC_FOR_EACH (record, &records)
		map_at(&tids, (uint32_t)record->id);
	fprintf(out, "%zu tasks found\n", (size_t)tids.count);
	VEC_FOR_EACH (record, &records) {
		AUTO_FREE char *program = text_for_terminal(record->program ?: "");
		fprintf(out, "%s  ", timestamp_text(record->time).text);
		if (record->kind == TASK_RECORD_SESSION)
			fprintf(out, "session of task %" PRId32 ": %016" PRIx64 " (%s)\n",
				record->id, record->session, program);
		else if (record->kind == TASK_RECORD_THREAD)
			fprintf(out, "task tid %" PRId32 " (pid %" PRId32 ")\n", record->id,
				record->owner);
		else
			fprintf(out, "fork pid %" PRId32 " (ppid %" PRId32 ")\n", record->id,
				record->owner);
	}
	putc('\n', out);
}

struct error *listing_write(struct selection *selection, const struct event_format_options *options,
			    FILE *out)
{
	AUTO_VEC scheduler_record_vec records = { 0 };
	trace_scheduler_records(selection->trace, &records);
	struct listing listing = { .visitor.open_task = open_task,
				   .sink = { consume, finish },
				   .selection = selection,
				   .no_args = options->no_args,
				   .word_size = trace_header(selection->trace).word_size,
				   .shows_bytes = options->shows_bytes,
				   .out.stream = out,
				   .hex.out = &listing.out };
	write_header(&listing, records.count);
	if (options->shows_bytes)
		write_task_records(selection->trace, out);
	recorded_depths_init(&listing.recorded);
	selection->before_filter = &listing.recorded.tap;
	write_threads(&listing);
	selection->before_filter = NULL;
	if (!selection->rules->options.no_event)
		write_processors(&listing, &records);
	printer_free(&listing.out);
	recorded_depths_free(&listing.recorded);
	VEC_FREE(&listing.depths);
	VEC_FREE(&listing.text);
	VEC_FREE(&listing.hex.bytes);
	return NULL;
}
