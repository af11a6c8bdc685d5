/* The plain listing of a trace's records, task by task, in uftrace's layout. */
#include <inttypes.h>

#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/export/viewers.h"
#include "utils/trace/payload.h"

#define TID_WIDTH 6

/* Tasks come one after another, so they share one sink. */
struct listing {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct selection *selection;
	bool no_args;
	struct printer out;
	int32_t tid;
	uint64_t depth;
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

static void write_value(const struct value *value, FILE *out)
{
	static const char letters[] = {
		[VALUE_AUTO] = 'd', [VALUE_SIGNED] = 'i', [VALUE_UNSIGNED] = 'u',
		[VALUE_HEX] = 'x',  [VALUE_OCTAL] = 'o',  [VALUE_CHAR] = 'c',
		[VALUE_FLOAT] = 'f'
	};
	if (value->type < COUNT_OF(letters)) {
		unsigned bits = MIN(value->size, 8) * 8;
		uint64_t number = bits < 64 ? value->number % (1ULL << bits) : value->number;
		fprintf(out, " %c%u: 0x%0*" PRIx64 "\n", letters[value->type], bits, bits / 4,
			number);
	} else if (value->type == VALUE_STRING || value->type == VALUE_STD_STRING) {
		AUTO_FREE char *raw = copy_prefix(value->text, value->text_length);
		AUTO_FREE char *text = text_for_terminal(raw);
		fprintf(out, " %s: %s\n", value->type == VALUE_STRING ? "str" : "std::string",
			text);
	} else {
		AUTO_VEC byte_vec text = { 0 };
		value_format(value, &text);
		fprintf(out, " %s: %.*s\n",
			value->type == VALUE_ENUM   ? "enum" :
			value->type == VALUE_STRUCT ? "struct" :
						      "p",
			(int)text.count, (const char *)text.items);
	}
}

static void write_values(struct listing *self, struct event event, struct payload values)
{
	bool are_arguments = event_opens(event);
	char *at = start_record(self, event.time, are_arguments ? "args " : "retval", 0);
	printer_commit(&self->out, at + sprintf(at, "length = %zu\n", values.size));
	printer_flush(&self->out);
	struct value value;
	for (unsigned index = 0; payload_take_value(&values, &value); index++) {
		fprintf(self->out.stream, are_arguments ? "  args[%u]" : "  retval", index);
		write_value(&value, self->out.stream);
	}
}

static void write_frame(struct listing *self, struct event event)
{
	const struct catalog *catalog = self->selection->catalog;
	uint32_t index = catalog->arcs.items[event.arc].function;
	const struct function *function = &catalog->functions.items[index];
	const char *name = names_function(self->selection->names, index);
	char *at = put_string(start_record(self, event.time, tags[event.kind], strlen(name)), name);
	at = put_hex(put_string(at, "("),
		     catalog->modules.items[function->module].load_bias + function->address, 0);
	at = put_decimal(put_string(at, ") depth: "), self->depth, 0);
	printer_commit(&self->out, put_string(at, "\n"));
}

static void write_note(struct listing *self, struct event event, struct payload note)
{
	self->text.count = 0;
	payload_format_note(note, &self->text);
	VEC_PUSH(&self->text, '\n');
	char *at = start_record(self, event.time, tags[event.kind], self->text.count);
	printer_commit(&self->out, put_bytes(at, self->text.items, self->text.count));
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct listing *self = CONTAINER_OF(sink, struct listing, sink);
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		self->depth -= event_closes(event);
		if (event.kind == EVENT_NOTE) {
			write_note(self, event, event_payload(batch, event));
		} else if (tags[event.kind]) {
			write_frame(self, event);
			if (event.payload && !self->no_args)
				write_values(self, event, event_payload(batch, event));
		}
		self->depth += event_opens(event);
	}
}

static void finish(struct event_sink *sink)
{
	printer_flush(&CONTAINER_OF(sink, struct listing, sink)->out);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct listing *self = CONTAINER_OF(visitor, struct listing, visitor);
	int32_t tid = self->selection->catalog->tasks.items[task].tid;
	if (tid != self->tid)
		fprintf(self->out.stream, "reading %" PRId32 ".dat\n", tid);
	self->tid = tid;
	return &self->sink;
}

struct error *listing_write(struct selection *selection, const struct event_format_options *options,
			    FILE *out)
{
	static const char *const facts[] = { FACT_VERSION, FACT_PROGRAM, FACT_RECORDED_ON };
	for (size_t at = 0; at < COUNT_OF(facts); at++) {
		AUTO_FREE char *text =
			text_for_terminal(trace_fact(selection->trace, facts[at]) ?: "");
		fprintf(out, "tracer file header: %-15s = %s\n", facts[at], text);
	}
	putc('\n', out);

	struct listing listing = { .visitor.open_task = open_task,
				   .sink = { consume, finish },
				   .selection = selection,
				   .no_args = options->no_args,
				   .out.stream = out };
	struct error *error = selection_walk(selection, WALK_BY_TASK, &listing.visitor);
	printer_free(&listing.out);
	VEC_FREE(&listing.text);
	return error;
}
