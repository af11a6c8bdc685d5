/* JSON Lines: an object for each of libtracer's rows. doc/scripting.md has the members. */
#include <inttypes.h>

#include "utils/libtracer/batches.h"
#include "utils/view/json_text.h"
#include "utils/view/viewers.h"

/* For all of a row but its name and its values. */
#define ROW_ROOM 400

struct jsonl_writer {
	struct batch_taker taker;
	struct tracer_trace *trace;
	const struct task *tasks;
	bool no_args;
	struct printer out;
	char **names; /* by function, quoted when first needed */
};

static void put_value(struct printer *out, const struct tracer_value *value);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the fields are */
static void put_list(struct printer *out, const struct tracer_value *first)
{
	bool has_names = false;

	for (const struct tracer_value *value = first; value; value = value->next)
		has_names |= *value->name != '\0';
	json_put(out, has_names ? "{" : "[");
	size_t index = 0;

	for (const struct tracer_value *value = first; value; value = value->next, index++) {
		/* A member with no name, such as an anonymous union, goes by its place. */
		AUTO_FREE char *place =
			has_names && !*value->name ? format_string("%zu", index) : NULL;
		const char *name = place ?: value->name;

		if (has_names)
			json_put_string(out, name, strlen(name));
		json_put(out, has_names ? ":" : "");
		put_value(out, value);
		json_put(out, value->next ? "," : "");
	}
	json_put(out, has_names ? "}" : "]");
}

static void put_text(struct printer *out, const char *before, const struct tracer_value *value)
{
	if (!value->text)
		return;
	json_put(out, before);
	json_put_string(out, value->text, value->length);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the fields are */
static void put_value(struct printer *out, const struct tracer_value *value)
{
	switch (value->type) {
	case TRACER_SIGNED:
		json_put_signed(out, value->as_signed);
		return;
	case TRACER_UNSIGNED:
		json_put_unsigned(out, value->as_unsigned);
		return;
	case TRACER_FLOAT:
		json_put_float(out, value->as_float, "\"");
		return;
	case TRACER_CHAR:
	case TRACER_STRING:
		put_text(out, value->is_cut ? "{\"string\":" : "", value);
		if (!value->is_cut)
			return;
		break;
	case TRACER_POINTER:
		json_put(out, "{\"pointer\":");
		json_put_unsigned(out, value->as_unsigned);
		put_text(out, ",\"symbol\":", value);
		break;
	case TRACER_ENUM:
		json_put(out, "{\"enum\":");
		json_put_signed(out, value->as_signed);
		put_text(out, ",\"name\":", value);
		break;
	case TRACER_STRUCT:
		put_text(out, "{\"struct\":", value);
	}
	if (value->fields) {
		json_put(out, ",\"fields\":");
		put_list(out, value->fields);
	}
	json_put(out, value->is_cut ? ",\"cut\":true}" : "}");
}

static void put_values(struct printer *out, struct tracer_batch *batch, size_t row)
{
	const struct tracer_value *arguments, *result;

	tracer_values(batch, row, &arguments, &result);
	if (arguments) {
		json_put(out, ",\"args\":");
		put_list(out, arguments);
	}
	if (result) {
		json_put(out, ",\"result\":");
		put_value(out, result);
	}
	if (result && result->next) {
		json_put(out, ",\"outputs\":");
		put_list(out, result->next);
	}
	if (result && result->error) {
		json_put(out, ",\"errno\":");
		json_put_string(out, result->error, strlen(result->error));
	}
}

static inline char *put_member(char *at, const char *before, int64_t number)
{
	at = put_string(at, before);
	return number < 0 ? at + sprintf(at, "%" PRId64, number) : put_decimal(at, number, 0);
}

static void put_row(struct jsonl_writer *self, struct tracer_batch *batch, size_t row)
{
	static const char *const beginnings[] = { [TRACER_EARLIER] = ",\"began\":\"earlier\"",
						  [TRACER_RESUMED] = ",\"began\":\"resumed\"",
						  [TRACER_INHERITED] = ",\"began\":\"inherited\"" };
	static const char *const endings[] = { [TRACER_ESTIMATED] = ",\"ended\":\"estimated\"",
					       [TRACER_UNWOUND] = ",\"ended\":\"unwound\"",
					       [TRACER_UNFINISHED] = ",\"ended\":\"unfinished\"",
					       [TRACER_SUSPENDED] = ",\"ended\":\"suspended\"" };
	const struct task *task = &self->tasks[batch->thread[row]];
	uint32_t function = batch->function[row];

	if (!self->names[function])
		self->names[function] = json_quote(tracer_function(self->trace, function)->name);
	char *at = printer_reserve(&self->out, ROW_ROOM + strlen(self->names[function]));

	at = put_string(put_string(at, "{\"name\":"), self->names[function]);
	at = put_member(at, ",\"id\":", batch->id[row]);
	at = put_member(at, ",\"parent\":", batch->parent[row]);
	at = put_member(at, ",\"depth\":", batch->depth[row]);
	at = put_member(at, ",\"pid\":", task->pid);
	at = put_member(at, ",\"tid\":", task->tid);
	if (self->trace->has_times) {
		at = put_member(at, ",\"start_ns\":", batch->start_ns[row]);
		at = put_member(at, ",\"total_ns\":", batch->total_ns[row]);
		at = put_member(at, ",\"self_ns\":", batch->self_ns[row]);
	}
	if (batch->began[row])
		at = put_string(at, beginnings[batch->began[row]]);
	if (batch->ended[row])
		at = put_string(at, endings[batch->ended[row]]);
	printer_commit(&self->out, at);
	if (batch->has_values && !self->no_args)
		put_values(&self->out, batch, row);
	json_put(&self->out, "}\n");
}

static bool put_rows(struct batch_taker *taker, struct tracer_batch *batch)
{
	struct jsonl_writer *self = CONTAINER_OF(taker, struct jsonl_writer, taker);

	for (size_t row = 0; row < batch->count; row++)
		put_row(self, batch, row);
	return !ferror(self->out.stream);
}

struct error *jsonl_write(struct tracer_calls *calls, const struct event_format_options *options,
			  FILE *out)
{
	size_t function_count = calls->trace->function_count;
	struct jsonl_writer writer = { .taker.take = put_rows,
				       .trace = calls->trace,
				       .tasks = calls->selection->catalog->tasks.items,
				       .no_args = options->no_args,
				       .out.stream = out,
				       .names = NEW_ARRAY(char *, function_count) };
	struct error *error = batches_feed(calls->selection, &writer.taker);

	printer_free(&writer.out);
	for (size_t function = 0; function < function_count; function++)
		free(writer.names[function]);
	free(writer.names);
	return error;
}
