#include "cmds/script/feed.h"

#include "utils/base/text.h"
#include "utils/libtracer/values.h"
#include "utils/view/json_text.h"

#define STEPS_AT_ONCE 1024

enum { STEP_ENTRY, STEP_EXIT, STEP_EVENT, STEP_KINDS, HAS_VALUES = 4, HAS_NEW_NAME = 8 };

struct step {
	uint64_t time, address, duration;
	int32_t tid;
	uint32_t depth;
	uint32_t name; /* they are numbered as they are first sent */
	uint32_t kind;
};

struct feed {
	struct walk_visitor visitor;
	struct selection *selection;
	bool no_args;
	bool has_callback[STEP_KINDS];
	bool *is_left_out; /* by function */
	uint32_t *names; /* by function and then by kind of note: its number + 1, or 0 */
	uint32_t name_count;
	struct printer out;
	VEC(struct step) steps;
	struct value_decoder values;
};

struct task_feed {
	struct event_sink sink;
	struct feed *feed;
	uint32_t task;
	u64_vec starts;
};

static void send_steps(struct feed *self)
{
	json_put_unsigned(&self->out, self->steps.count);
	json_put(&self->out, "]\n");
	printer_flush(&self->out);
	fwrite(self->steps.items, sizeof(struct step), self->steps.count, self->out.stream);
	json_put(&self->out, self->steps.count ? "[" : "");
	self->steps.count = 0;
	self->visitor.stop = ferror(self->out.stream);
}

static void put_text(struct feed *self, const char *text, size_t length)
{
	json_put_string(&self->out, text, length);
	json_put(&self->out, ",");
}

static void name_step(struct feed *self, struct step *step, size_t index, const char *name)
{
	if (!self->names[index]) {
		self->names[index] = ++self->name_count;
		step->kind |= HAS_NEW_NAME;
		put_text(self, name, strlen(name));
	}
	step->name = self->names[index] - 1;
}

/* uftrace's scripts expect only numbers and strings. */
static void put_value(struct printer *out, const struct tracer_value *value, struct value stored)
{
	char room[BAD_POINTER_ROOM];
	AUTO_FREE char *words = NULL;

	if (stored.type == VALUE_BAD_STRING)
		words = copy_string(bad_pointer_text(value->as_unsigned, room));
	else if (value->type == TRACER_STRUCT)
		words = format_string("struct: %s{}", value->text);
	else if (value->type == TRACER_STRING && value->is_cut)
		words = format_string("%s...", value->text);
	if (words)
		json_put_string(out, words, strlen(words));
	else if (value->type == TRACER_STRING || value->type == TRACER_CHAR)
		json_put_string(out, value->text, value->length);
	else if (value->type == TRACER_FLOAT)
		json_put_float(out, value->as_float, "");
	else if (value->type == TRACER_SIGNED || value->type == TRACER_ENUM)
		json_put_signed(out, value->as_signed);
	else
		json_put_unsigned(out, value->as_unsigned);
}

static void add_values(struct feed *self, struct step *step, struct payload payload)
{
	const struct tracer_value *value = values_decode(&self->values, payload);

	for (struct value stored; payload_take_value(&payload, &stored); value = value->next) {
		json_put(&self->out, step->kind & HAS_VALUES ? "" : "[");
		step->kind |= HAS_VALUES;
		put_value(&self->out, value, stored);
		json_put(&self->out, value->next ? "," : "],");
	}
	values_clear(&self->values);
}

/* Its args are what replay shows after the event's name, without the punctuation around that. */
static void describe_note(struct feed *self, struct step *step, struct payload note)
{
	enum note_kind kind = note_kind_of(note);
	const char *name = note_name(kind);
	AUTO_VEC byte_vec line = { 0 };

	name_step(self, step, self->selection->catalog->functions.count + MIN(kind, NOTE_KINDS),
		  name);
	step->address = note_number(kind);
	step->kind |= HAS_VALUES;
	payload_format_note(note, &line);
	VEC_PUSH(&line, '\0');
	const char *text = (const char *)line.items;

	if (text_starts_with(text, name) && strchr(": ", text[strlen(name)]))
		text += strlen(name) + strspn(text + strlen(name), ": ");
	bool is_enclosed = *text == '(' && text_ends_with(text, ")");

	put_text(self, text + is_enclosed, strlen(text) - (is_enclosed ? 2 : 0));
}

/* As in replay, there is no entry that a thread inherits, and no exit that never came. */
static bool is_shown(const struct feed *self, struct event event)
{
	return event.kind != EVENT_INHERIT && event.kind != EVENT_LEFT_OPEN &&
	       !(event.kind == EVENT_SUSPEND && event.payload) &&
	       event.time >= self->selection->limits.from_ns;
}

static void take_event(struct task_feed *task, struct event event, struct payload payload)
{
	struct feed *self = task->feed;
	const struct catalog *catalog = self->selection->catalog;
	struct step step = { .time = event.time,
			     .tid = catalog->tasks.items[task->task].tid,
			     .kind = event_opens(event)	 ? STEP_ENTRY :
				     event_closes(event) ? STEP_EXIT :
							   STEP_EVENT };

	if (step.kind == STEP_EXIT)
		step.duration = event.time - VEC_POP(&task->starts);
	step.depth = (uint32_t)task->starts.count;
	if (step.kind == STEP_ENTRY)
		VEC_PUSH(&task->starts, event.time);
	if (!self->has_callback[step.kind] || !is_shown(self, event))
		return;
	if (!trace_has_times(self->selection->trace))
		step.time = step.duration = 0;
	if (step.kind == STEP_EVENT) {
		describe_note(self, &step, payload);
	} else {
		uint32_t function = catalog->arcs.items[event.arc].function;

		if (self->is_left_out[function])
			return;
		name_step(self, &step, function, names_function(self->selection->names, function));
		step.address = catalog_shown_address(catalog, function, task->task);
		if (payload.size && !self->no_args)
			add_values(self, &step, payload);
	}
	VEC_PUSH(&self->steps, step);
	if (self->steps.count == STEPS_AT_ONCE)
		send_steps(self);
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		take_event(CONTAINER_OF(sink, struct task_feed, sink), batch->events[i],
			   event_payload(batch, batch->events[i]));
}

static void finish(struct event_sink *sink)
{
	AUTO_FREE struct task_feed *task = CONTAINER_OF(sink, struct task_feed, sink);

	VEC_FREE(&task->starts);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t index)
{
	struct task_feed *task = NEW(struct task_feed);

	*task = (struct task_feed){ .sink = { consume, finish },
				    .feed = CONTAINER_OF(visitor, struct feed, visitor),
				    .task = index };
	return &task->sink;
}

/* False if the runner has ended instead. */
static bool take_wishes(struct feed *self, FILE *from)
{
	const struct selection *selection = self->selection;
	__attribute__((cleanup(pattern_list_free))) pattern_list patterns = { 0 };
	AUTO_FREE char *wish = NULL;
	size_t room = 0;

	if (getdelim(&wish, &room, '\0', from) != STEP_KINDS + 1)
		return false;
	for (size_t kind = 0; kind < STEP_KINDS; kind++)
		self->has_callback[kind] = wish[kind] == 'y';
	while (getdelim(&wish, &room, '\0', from) > 1)
		VEC_PUSH(&patterns, pattern_new(wish, NULL, &selection->options->filter.style));
	for (uint32_t i = 0; patterns.count && i < selection->catalog->functions.count; i++) {
		struct pattern_subject subject = pattern_subject_of(
			selection->catalog, i, names_function_unescaped(selection->names, i));

		self->is_left_out[i] = !pattern_list_matches(&patterns, &subject);
	}
	return true;
}

struct error *script_feed(struct selection *selection, bool no_args, FILE *from, FILE *to)
{
	size_t function_count = selection->catalog->functions.count;
	AUTO_FREE bool *is_left_out = NEW_ARRAY(bool, function_count);
	AUTO_FREE uint32_t *names = NEW_ARRAY(uint32_t, function_count + NOTE_KINDS + 1);
	struct feed feed = { .visitor.open_task = open_task,
			     .selection = selection,
			     .no_args = no_args,
			     .is_left_out = is_left_out,
			     .names = names,
			     .out.stream = to,
			     .values.names = selection->names };

	if (!take_wishes(&feed, from))
		return NULL;
	VEC_RESERVE(&feed.steps, STEPS_AT_ONCE);
	json_put(&feed.out, "[");
	struct error *error = selection_walk(selection, WALK_BY_TIME, &feed.visitor);

	if (feed.steps.count)
		send_steps(&feed);
	if (!error)
		send_steps(&feed);
	printer_free(&feed.out);
	VEC_FREE(&feed.steps);
	return error;
}
