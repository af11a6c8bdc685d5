/* Trace Event JSON, one event a line as uftrace writes it. jansson quotes every string. */
#include <inttypes.h>
#include <jansson.h>

#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/view/event_text.h"
#include "utils/view/viewers.h"

/* For all of a line but its strings. */
#define LINE_ROOM 200

struct quoted {
	char *text;
	size_t length;
};

struct chrome_writer {
	struct walk_visitor visitor;
	struct selection *selection;
	bool no_args;
	struct printer out;
	const char *separator;
	struct quoted *names; /* by function */
	byte_vec text;
};

struct task_writer {
	struct event_sink sink;
	struct chrome_writer *writer;
	const struct task *task;
	char fields[64]; /* ","pid":1,"tid":2,"name": */
	size_t fields_length;
};

/* `text` is valid UTF-8. */
static struct quoted quote(const char *text)
{
	json_t *string = json_string_nocheck(text);
	char *quoted = json_dumps(string, JSON_ENCODE_ANY);
	json_decref(string);
	return (struct quoted){ quoted, strlen(quoted) };
}

static char *put_microseconds(char *at, uint64_t ns)
{
	unsigned part = ns % NS_PER_US;
	at = put_decimal(at, ns / NS_PER_US, 0);
	char fraction[] = { '.', '0' + part / 100, '0' + part / 10 % 10, '0' + part % 10 };
	return put_bytes(at, fraction, sizeof(fraction));
}

/* `key` introduces `value`, if there is one. */
static void write_event(const struct task_writer *task, uint64_t ns, char phase, struct quoted name,
			const char *key, const char *value)
{
	struct chrome_writer *self = task->writer;
	struct quoted quoted = value ? quote(value) : (struct quoted){ 0 };
	char *at = printer_reserve(&self->out, LINE_ROOM + name.length + quoted.length);
	at = put_string(put_string(at, self->separator), "\n{\"ts\":");
	self->separator = ",";
	at = phase == 'M' ? put_string(at, "0") : put_microseconds(at, ns);
	at = put_string(at, ",\"ph\":\"");
	*at++ = phase;
	at = put_bytes(at, task->fields, task->fields_length);
	at = put_bytes(at, name.text, name.length);
	/* uftrace leaves it out for a main thread, but Perfetto drops an instant that has none. */
	if (phase == 'i' && task->task->tid == task->task->pid)
		at += sprintf(at, ",\"tid\":%" PRId32, task->task->tid);
	if (value) {
		at += sprintf(at, ",\"args\":{\"%s\":%s}", key, quoted.text);
		free(quoted.text);
	}
	*at++ = '}';
	printer_commit(&self->out, at);
}

static void write_named(const struct task_writer *task, uint64_t ns, char phase, const char *name,
			const char *value)
{
	struct quoted quoted = quote(name);
	write_event(task, ns, phase, quoted, "name", value);
	free(quoted.text);
}

static void write_task_name(const struct task_writer *self, const char *raw_name)
{
	AUTO_FREE char *name = text_for_terminal(raw_name);
	AUTO_FREE char *title = format_string("[%" PRId32 "] %s", self->task->tid, name);
	if (self->task->tid == self->task->pid)
		write_named(self, 0, 'M', "process_name", title);
	write_named(self, 0, 'M', "thread_name", title);
}

/* Like uftrace's, it leaves out counters. */
static void write_note(const struct task_writer *self, const struct event_batch *batch,
		       struct event event)
{
	struct payload values = event_payload(batch, event);
	enum note_kind kind = payload_take_note(&values);
	const char *text = event_text(batch, event, NULL, &self->writer->text);
	struct value name;
	if (kind == NOTE_TASK_NAME && payload_take_value(&values, &name)) {
		AUTO_FREE char *terminated = copy_prefix(name.text, name.text_length);
		write_task_name(self, terminated);
	} else if (text && !note_has_counters(kind)) {
		write_named(self, event.time, 'i', text, NULL);
	}
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	const struct task_writer *task = CONTAINER_OF(sink, struct task_writer, sink);
	struct chrome_writer *self = task->writer;
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		if (event.kind == EVENT_NOTE) {
			write_note(task, batch, event);
			continue;
		}
		uint32_t function = self->selection->catalog->arcs.items[event.arc].function;
		if (!self->names[function].text)
			self->names[function] =
				quote(names_function(self->selection->names, function));
		bool opens = event_opens(event);
		write_event(task, event.time, opens ? 'B' : 'E', self->names[function],
			    opens ? "arguments" : "retval",
			    self->no_args ?
				    NULL :
				    event_text(batch, event, self->selection->names, &self->text));
	}
}

static void finish(struct event_sink *sink)
{
	free(CONTAINER_OF(sink, struct task_writer, sink));
}

static struct task_writer *new_task_writer(struct chrome_writer *writer, uint32_t index)
{
	const struct task *task = &writer->selection->catalog->tasks.items[index];
	struct task_writer *self = NEW(struct task_writer);
	*self = (struct task_writer){ .sink = { consume, finish }, .writer = writer, .task = task };
	char *at = self->fields;
	at += sprintf(at, "\",\"pid\":%" PRId32, task->pid);
	if (task->tid != task->pid)
		at += sprintf(at, ",\"tid\":%" PRId32, task->tid);
	self->fields_length = put_string(at, ",\"name\":") - self->fields;
	return self;
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t index)
{
	return &new_task_writer(CONTAINER_OF(visitor, struct chrome_writer, visitor), index)->sink;
}

static void write_task_names(struct chrome_writer *self)
{
	const struct catalog *catalog = self->selection->catalog;
	AUTO_MAP struct map last_by_tid = { 0 };
	for (uint32_t index = 0; index < catalog->tasks.count; index++)
		*map_at(&last_by_tid, catalog->tasks.items[index].tid) = index;
	for (uint32_t index = 0; index < catalog->tasks.count; index++) {
		if (*map_at(&last_by_tid, catalog->tasks.items[index].tid) != index)
			continue;
		AUTO_FREE struct task_writer *task = new_task_writer(self, index);
		write_task_name(task, task->task->name);
	}
}

static void write_metadata(const char *key, const char *value, const char *end, FILE *out)
{
	AUTO_FREE char *text = text_for_terminal(value ?: "");
	AUTO_FREE char *quoted = quote(text).text;
	fprintf(out, "\"%s\":%s%s\n", key, quoted, end);
}

struct error *chrome_write(struct selection *selection, const struct event_format_options *options,
			   FILE *out)
{
	size_t function_count = selection->catalog->functions.count;
	struct chrome_writer writer = { .visitor.open_task = open_task,
					.selection = selection,
					.no_args = options->no_args,
					.out.stream = out,
					.separator = "",
					.names = NEW_ARRAY(struct quoted, function_count) };
	fputs("{\"traceEvents\":[", out);
	write_task_names(&writer);
	struct error *error = selection_walk(selection, WALK_BY_TIME, &writer.visitor);
	printer_free(&writer.out);
	for (size_t function = 0; function < function_count; function++)
		free(writer.names[function].text);
	free(writer.names);
	VEC_FREE(&writer.text);

	fputs("\n], \"displayTimeUnit\": \"ns\", \"metadata\": {\n", out);
	AUTO_FREE char *version = trace_recorder_version(selection->trace);
	write_metadata("version", version, ",", out);
	write_metadata("recorded_time", trace_info(selection->trace, INFO_RECORDED_ON), ",", out);
	write_metadata("command_line", trace_info(selection->trace, INFO_COMMAND_LINE), "\n} }",
		       out);
	return error;
}
