/* Lays lines out as uftrace does. */
#include <inttypes.h>

#include "cmds/replay/line.h"
#include "utils/base/text.h"

#define DEFAULT_COLUMN_OFFSET 8
/* Room for a line's punctuation, colours and remarks. */
#define TRIMMINGS_ROOM 160

struct span {
	const char *text;
	size_t length;
};

/* A function's texts, made when it is first printed, and owned. */
struct function_text {
	struct span name; /* perhaps with its library */
	struct span callee; /* the same in its colour */
	struct span source; /* a comment for after the call, or nothing */
	bool has_parentheses;
};

struct line_printer {
	const struct replay_options *options;
	struct selection *selection;
	struct printer out;
	struct columns columns;
	VEC(struct function_text) functions;
	struct line held;
	bool is_holding;
	byte_vec held_payload;
	byte_vec call_site; /* of the held entry, as text */
	byte_vec arguments, result; /* scratch */
	int32_t last_tid;
	struct map column_of_tid; /* + 1 */
	size_t indent; /* of that thread's column, in levels */
	uint64_t flat_count;
};

static inline char *put_span(char *at, struct span span)
{
	return put_bytes(at, span.text, span.length);
}

static struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static const char *color_if(const struct line_printer *self, const char *color)
{
	return self->columns.has_color ? color : "";
}

static void make_function_text(struct line_printer *self, uint32_t index,
			       struct function_text *text)
{
	static const char *const colors[] = {
		[ACTION_RED] = COLOR_RED,	  [ACTION_GREEN] = COLOR_GREEN,
		[ACTION_BLUE] = COLOR_BLUE,	  [ACTION_YELLOW] = COLOR_YELLOW,
		[ACTION_MAGENTA] = COLOR_MAGENTA, [ACTION_CYAN] = COLOR_CYAN,
		[ACTION_BOLD] = COLOR_BOLD,	  [ACTION_GRAY] = COLOR_GRAY,
	};
	const struct function *function = &self->selection->catalog->functions.items[index];
	const struct actions *actions = filter_actions(self->selection->filter, index);
	bool is_colored = self->columns.has_color && actions->flags & ACTION_COLOR;
	bool has_library = self->options->libname && !self->options->flat && function->library &&
			   *function->library;
	AUTO_FREE char *library = text_for_terminal(has_library ? function->library : "");
	const char *name = names_function(self->selection->names, index);
	text->has_parentheses = text_ends_with(name, ")");
	text->name = span_of(
		format_string("%s%s%s", name, has_library ? "@" : "", text_base_name(library)));
	text->callee = span_of(format_string("%s%s%s", is_colored ? colors[actions->color] : "",
					     text->name.text, is_colored ? COLOR_RESET : ""));
	AUTO_FREE char *file =
		self->options->srcline && !self->options->no_comment && function->source_file ?
			text_for_terminal(function_shown_source(function)) :
			NULL;
	text->source = span_of(
		file ? format_string("%s /* %s:%" PRIu32 " */%s", color_if(self, COLOR_GRAY), file,
				     function->source_line, color_if(self, COLOR_RESET)) :
		       copy_string(""));
}

static inline const struct function_text *function_text(struct line_printer *self, uint32_t index)
{
	if (UNLIKELY(index >= self->functions.count))
		VEC_RESIZE(&self->functions, self->selection->catalog->functions.count);
	struct function_text *text = &self->functions.items[index];
	if (UNLIKELY(!text->name.text))
		make_function_text(self, index, text);
	return text;
}

static inline struct span values_text(const struct line_printer *self, struct payload payload,
				      byte_vec *scratch)
{
	if (LIKELY(!payload.size))
		return (struct span){ "", 0 };
	scratch->count = 0;
	if (self->columns.has_color)
		payload_paint_values(payload, self->selection->names, scratch);
	else
		payload_format_values(payload, self->selection->names, scratch);
	return (struct span){ scratch->count ? (const char *)scratch->items : "", scratch->count };
}

static inline void end_line(struct line_printer *self, char *at)
{
	*at++ = '\n';
	printer_commit(&self->out, at);
}

static void print_header(struct line_printer *self, bool with_columns)
{
	char *at = printer_reserve(&self->out, COLUMNS_ROOM + TRIMMINGS_ROOM);
	if (with_columns)
		at = columns_put_header(&self->columns, at);
	if (self->options->srcline)
		at += sprintf(at, "%s [SOURCE]%s", color_if(self, COLOR_GRAY),
			      color_if(self, COLOR_RESET));
	end_line(self, at);
}

/* The first line is such a change too. */
static void change_thread(struct line_printer *self, int32_t tid)
{
	const struct replay_options *options = self->options;
	if (self->columns.chosen && !self->column_of_tid.count)
		print_header(self, true);
	if (options->task_newline && self->column_of_tid.count)
		end_line(self, columns_put_blank(&self->columns,
						 printer_reserve(&self->out, COLUMNS_ROOM)));
	self->last_tid = tid;
	columns_set_thread(&self->columns, tid);
	uint64_t *column = map_at(&self->column_of_tid, (uint32_t)tid);
	if (!*column)
		*column = self->column_of_tid.count;
	if (options->column_view)
		self->indent =
			(*column - 1) * (options->has_column_offset ? options->column_offset :
								      DEFAULT_COLUMN_OFFSET);
}

/* Puts the columns and the indentation, and leaves room for `text_size` and trimmings. */
static inline char *start_line(struct line_printer *self, const struct line *line, size_t text_size,
			       const char *label)
{
	int32_t tid = self->selection->catalog->tasks.items[line->task].tid;
	if (UNLIKELY(tid != self->last_tid))
		change_thread(self, tid);
	size_t indent = 2 * (self->indent + line->depth);
	char *at = printer_reserve(&self->out, COLUMNS_ROOM + indent + text_size + TRIMMINGS_ROOM);
	return put_spaces(columns_put(&self->columns, at, line, label), indent);
}

static inline char *open_comment(const struct line_printer *self, char *at)
{
	if (self->columns.has_color)
		at = put_string(at, COLOR_GRAY);
	return put_string(at, " /* ");
}

static inline char *close_comment(const struct line_printer *self, char *at)
{
	at = put_string(at, " */");
	return self->columns.has_color ? put_string(at, COLOR_RESET) : at;
}

static char *put_repeats(const struct line_printer *self, char *at, uint64_t repeats)
{
	at = put_decimal(open_comment(self, at), repeats + 1, 0);
	return close_comment(self, put_string(at, " times"));
}

/* With its `exit`, the call is a leaf. */
static inline void print_entry(struct line_printer *self, struct line *entry,
			       const struct line *exit)
{
	const struct function_text *text = function_text(self, entry->function);
	struct span arguments = values_text(self, entry->payload, &self->arguments);
	struct span result =
		values_text(self, exit ? exit->payload : (struct payload){ 0 }, &self->result);
	entry->duration = exit ? exit->duration : 0;
	char *at = start_line(self, entry,
			      text->callee.length + text->source.length + self->call_site.count +
				      arguments.length + result.length,
			      NULL);
	at = put_span(at, text->callee);
	if (UNLIKELY(arguments.length))
		at = put_string(put_span(put_string(at, "("), arguments), ")");
	else if (!text->has_parentheses || entry->hides_values)
		at = put_string(at, "()");
	if (UNLIKELY(result.length))
		at = put_span(put_string(at, " = "), result);
	at = exit ? put_string(at, ";") : put_string(at, " {");
	if (UNLIKELY(text->source.length))
		at = put_span(at, text->source);
	if (UNLIKELY(self->call_site.count)) {
		at = close_comment(self, put_bytes(open_comment(self, at), self->call_site.items,
						   self->call_site.count));
		self->call_site.count = 0;
	}
	if (UNLIKELY(entry->repeats))
		at = put_repeats(self, at, entry->repeats);
	if (UNLIKELY(exit && exit->kind == LINE_ESTIMATED_EXIT && !self->options->no_comment))
		at = close_comment(self, put_string(open_comment(self, at), "estimated"));
	end_line(self, at);
}

static inline void print_exit(struct line_printer *self, const struct line *line)
{
	const struct function_text *text = function_text(self, line->function);
	struct span result = values_text(self, line->payload, &self->result);
	char *at = start_line(self, line, text->name.length + result.length, NULL);
	*at++ = '}';
	if (UNLIKELY(result.length))
		at = put_string(put_span(put_string(at, " = "), result), ";");
	if (!self->options->no_comment) {
		at = put_span(open_comment(self, at), text->name);
		if (UNLIKELY(line->kind != LINE_EXIT))
			at = put_string(at, line->kind == LINE_SUSPEND ? " (suspended)" :
									 " (estimated)");
		at = close_comment(self, at);
	}
	end_line(self, at);
}

static void print_resume(struct line_printer *self, const struct line *line)
{
	const struct function_text *text = function_text(self, line->function);
	char *at = put_string(start_line(self, line, text->name.length, NULL), "{");
	at = close_comment(self,
			   put_string(put_span(open_comment(self, at), text->name), " (resumed)"));
	end_line(self, line->repeats ? put_repeats(self, at, line->repeats) : at);
}

static void print_remark(struct line_printer *self, const struct line *line, const char *label,
			 const char *color, struct span text)
{
	char *at = start_line(self, line, text.length, label);
	/* uftrace leaves a space for the label of a backtrace, even with no columns. */
	if (label && !self->columns.chosen && !strcmp(label, "backtrace"))
		*at++ = ' ';
	at = put_string(at, color_if(self, color));
	at = put_string(put_span(put_string(at, "/* "), text), " */");
	end_line(self, put_string(at, color_if(self, COLOR_RESET)));
}

/* One line for each frame of a backtrace or a native stack. */
static void print_frames(struct line_printer *self, struct line line, struct payload frames,
			 const char *label)
{
	struct value frame;
	for (size_t level = 0; payload_take_value(&frames, &frame); level++) {
		AUTO_FREE char *raw = frame.text_length ?
					      copy_prefix(frame.text, frame.text_length) :
					      format_string("<%" PRIx64 ">", frame.number);
		AUTO_FREE char *shown =
			demangle(raw, self->selection->rules->options.style.demangle);
		AUTO_FREE char *name = text_for_terminal(shown);
		AUTO_FREE char *text = format_string("[%2zu] %s", level, name);
		bool is_traced = frame.type == VALUE_STRING &&
				 frame.number <= self->selection->catalog->functions.count;
		line.function = is_traced ? (uint32_t)frame.number - 1 : NO_INDEX;
		print_remark(self, &line, label, COLOR_GRAY, span_of(text));
	}
}

static struct span note_text(struct line_printer *self, const struct line *line)
{
	self->result.count = 0;
	payload_format_note(line->payload, &self->result);
	return (struct span){ (const char *)self->result.items, self->result.count };
}

static void print_note(struct line_printer *self, const struct line *line)
{
	struct line unindented = *line;
	struct payload values = line->payload;
	enum note_kind kind = payload_take_note(&values);
	unindented.depth = 0;
	if (kind == NOTE_BACKTRACE)
		print_frames(self, unindented, values, "backtrace");
	else if (kind == NOTE_NATIVE_STACK)
		print_frames(self, *line, values, "stack");
	else
		print_remark(self, kind == NOTE_EXTERNAL ? &unindented : line, NULL,
			     kind == NOTE_GAP ? COLOR_RED : COLOR_GREEN, note_text(self, line));
}

static void print_wait(struct line_printer *self, struct line *start, const struct line *end)
{
	bool is_preempted = note_kind_of(start->payload) == NOTE_SCHED_PREEMPTED;
	start->duration = end->duration;
	start->wait_number = end->wait_number;
	print_remark(self, start, NULL, COLOR_GREEN,
		     span_of(is_preempted ? PREEMPTION_NAME : SCHEDULE_NAME));
}

static void print_flat(struct line_printer *self, const struct line *line)
{
	bool is_note = line->kind == LINE_NOTE, opens = line->kind <= LINE_RESUME;
	struct span text =
		is_note ? note_text(self, line) : function_text(self, line->function)->name;
	char *at = printer_reserve(&self->out, text.length + TRIMMINGS_ROOM);
	at = put_decimal(put_string(at, "["), self->flat_count++, 0);
	at = put_string(at, is_note ? "] !!! " : opens ? "] ==> " : "] <== ");
	at = put_decimal(at, (uint32_t)self->selection->catalog->tasks.items[line->task].tid, 0);
	if (is_note) {
		at = put_span(put_string(at, ": "), text);
	} else {
		at = put_decimal(put_string(at, "/"), line->depth, 0);
		at = put_string(put_span(put_string(at, ": ip ("), text), "),");
	}
	at = put_decimal(put_string(at, " time ("), line->time, 0);
	if (!is_note && !opens)
		at = put_decimal(put_string(at, ":"), line->duration, 0);
	end_line(self, put_string(at, ")"));
}

static inline void hold(struct line_printer *self, const struct line *line)
{
	self->held = *line;
	self->is_holding = true;
	if (UNLIKELY(line->payload.size)) {
		self->held_payload.count = 0;
		VEC_APPEND(&self->held_payload, line->payload.bytes, line->payload.size);
		self->held.payload.bytes = self->held_payload.items;
	}
}

/* Prints the held line, together with `next` if that ends it. Returns whether it did. */
static inline bool release(struct line_printer *self, const struct line *next)
{
	struct line *held = &self->held;
	self->is_holding = false;
	bool merges = next && next->follows_own_start && next->task == held->task &&
		      next->kind != LINE_SUSPEND &&
		      (next->kind == LINE_NOTE) == (held->kind == LINE_NOTE) &&
		      !self->options->no_merge;
	if (LIKELY(held->kind == LINE_ENTRY))
		print_entry(self, held, merges ? next : NULL);
	else if (merges)
		print_wait(self, held, next);
	else
		print_note(self, held);
	return merges;
}

void line_printer_take(struct line_printer *self, const struct line *line)
{
	if (UNLIKELY(self->options->flat)) {
		print_flat(self, line);
		return;
	}
	if (UNLIKELY(line->kind == LINE_NOTE) && note_kind_of(line->payload) == NOTE_CALL_SITE &&
	    self->is_holding && self->held.kind == LINE_ENTRY && self->held.task == line->task) {
		self->call_site.count = 0;
		payload_format_note(line->payload, &self->call_site);
		return;
	}
	if (self->is_holding && release(self, line))
		return;
	if (line->kind == LINE_ENTRY) {
		hold(self, line);
	} else if (UNLIKELY(line->kind == LINE_NOTE)) {
		enum note_kind kind = note_kind_of(line->payload);
		if (kind == NOTE_SCHED_OUT || kind == NOTE_SCHED_PREEMPTED)
			hold(self, line);
		else
			print_note(self, line);
	} else if (UNLIKELY(line->kind == LINE_RESUME)) {
		print_resume(self, line);
	} else {
		print_exit(self, line);
	}
}

FILE *line_printer_flush(struct line_printer *self, bool with_held)
{
	if (with_held && self->is_holding)
		release(self, NULL);
	printer_flush(&self->out);
	/* A trace that is being followed may have had no events before. */
	self->columns.first_ns = trace_first_ns(self->selection->trace);
	return self->out.stream;
}

bool line_printer_has_failed(const struct line_printer *self)
{
	return ferror_unlocked(self->out.stream);
}

struct line_printer *line_printer_new(const struct replay_options *options,
				      struct selection *selection, uint64_t columns, FILE *stream,
				      bool has_color)
{
	struct line_printer *self = NEW(struct line_printer);
	self->options = options;
	self->selection = selection;
	self->out.stream = stream;
	self->last_tid = INT32_MIN;
	columns_init(&self->columns, columns, selection, !options->follow, has_color);
	if (options->flat)
		print_header(self, false);
	return self;
}

void line_printer_free(struct line_printer *self)
{
	if (self->columns.chosen && !self->column_of_tid.count && !self->options->flat)
		print_header(self, true);
	printer_free(&self->out);
	VEC_FOR_EACH (text, &self->functions) {
		free((void *)text->name.text);
		free((void *)text->callee.text);
		free((void *)text->source.text);
	}
	VEC_FREE(&self->functions);
	VEC_FREE(&self->held_payload);
	VEC_FREE(&self->call_site);
	VEC_FREE(&self->arguments);
	VEC_FREE(&self->result);
	columns_free(&self->columns);
	map_free(&self->column_of_tid);
	free(self);
}
