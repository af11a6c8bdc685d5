/* Shows payloads as uftrace does. */
#include <inttypes.h>
#include <stdio.h>

#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/trace/lock_note.h"
#include "utils/trace/names.h"
#include "utils/trace/payload.h"

#define LARGEST_DECIMAL 100000
#define ELLIPSIS "..."

static const struct note_layout {
	const char *name;
	const char *fields[3]; /* the names of its values */
	const char *unit;
	bool is_change;
} note_layouts[NOTE_KINDS] = {
	[NOTE_GAP] = { .name = "gap" },
	[NOTE_SCHED_OUT] = { .name = "linux:sched-out" },
	[NOTE_SCHED_PREEMPTED] = { .name = "linux:sched-out (pre-empted)" },
	[NOTE_SCHED_IN] = { .name = "linux:sched-in" },
	[NOTE_TASK_NAME] = { .name = "linux:task-name", .fields = { "comm" } },
	[NOTE_TASK_EXIT] = { .name = "linux:task-exit" },
	[NOTE_READ_STATM] = { "read:proc/statm", { "vmsize", "vmrss", "shared" }, "KB", false },
	[NOTE_DIFF_STATM] = { "diff:proc/statm", { "vmsize", "vmrss", "shared" }, "KB", true },
	[NOTE_READ_PAGE_FAULT] = { "read:page-fault", { "major", "minor" }, NULL, false },
	[NOTE_DIFF_PAGE_FAULT] = { "diff:page-fault", { "major", "minor" }, NULL, true },
	[NOTE_NATIVE_STACK] = { .name = "stack" },
	[NOTE_COMMENT] = { .name = "comment" },
	[NOTE_BACKTRACE] = { .name = "backtrace" },
	[NOTE_CALL_SITE] = { .name = "from" },
	[NOTE_TASK_NEW] = { .name = "linux:task-new" },
	[NOTE_EXTERNAL] = { .name = "external-data" },
	[NOTE_PROBE] = { .name = "probe" },
	[NOTE_WOKEN] = { .name = "linux:woken" },
	[NOTE_LOCK] = { .name = "lock" },
};

const char *note_name(enum note_kind kind)
{
	return kind < NOTE_KINDS ? note_layouts[kind].name : "unknown event";
}

uint32_t note_number(enum note_kind kind)
{
	static const uint32_t numbers[NOTE_KINDS] = {
		[NOTE_READ_STATM] = 100001, [NOTE_READ_PAGE_FAULT] = 100002,
		[NOTE_DIFF_STATM] = 100003, [NOTE_DIFF_PAGE_FAULT] = 100004,
		[NOTE_SCHED_IN] = 200001,   [NOTE_SCHED_OUT] = 200002,
		[NOTE_TASK_NEW] = 200004,   [NOTE_TASK_EXIT] = 200005,
		[NOTE_TASK_NAME] = 200006,  [NOTE_SCHED_PREEMPTED] = 200007,
	};

	return kind < NOTE_KINDS ? numbers[kind] : 0;
}

static void put(byte_vec *text, const char *words)
{
	VEC_APPEND(text, words, strlen(words));
}

static PRINTF_LIKE(2) void put_format(byte_vec *text, const char *format, ...)
{
	char digits[400]; /* the largest double has 309 */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(digits, sizeof(digits), format, arguments);
	va_end(arguments);
	put(text, digits);
}

static void put_printable(byte_vec *text, const char *raw, size_t length)
{
	AUTO_FREE char *printable = text_prefix_for_terminal(raw, length);

	put(text, printable);
}

/* A tab stays as it is. A newline, a backspace and what could mislead in quotes are spelt as in C.
 */
static void put_escaped(byte_vec *text, const char *raw, size_t length, bool is_quoted)
{
	size_t start = 0;

	for (size_t i = 0; i < length; i++) {
		const char *spelling = raw[i] == '\n'		   ? "\\n" :
				       raw[i] == '\b'		   ? "\\b" :
				       raw[i] == '\t'		   ? "\t" :
				       raw[i] == '\0'		   ? "\\0" :
				       is_quoted && raw[i] == '"'  ? "\\\"" :
				       is_quoted && raw[i] == '\\' ? "\\\\" :
								     NULL;

		if (spelling) {
			put_printable(text, raw + start, i - start);
			put(text, spelling);
			start = i + 1;
		}
	}
	put_printable(text, raw + start, length - start);
}

static void put_quoted(byte_vec *text, const struct value *value)
{
	bool is_cut;
	struct payload string = value_string(value, &is_cut);

	put(text, "\"");
	put_escaped(text, (const char *)string.bytes, string.size, true);
	put(text, is_cut ? ELLIPSIS "\"" : "\"");
}

static void put_auto(byte_vec *text, const struct value *value)
{
	int64_t number = value_as_likely(value);

	if (number >= -LARGEST_DECIMAL && number <= LARGEST_DECIMAL)
		put_format(text, "%" PRId64, number);
	else
		put_format(text, "%#" PRIx64, value_as_unsigned(value));
}

static void put_symbol(byte_vec *text, const struct value *value, struct names *names)
{
	const char *name = names ? names_symbol(names, value->text, value->text_length) : NULL;

	put(text, "&");
	put_printable(text, name ?: value->text, name ? strlen(name) : value->text_length);
}

static const char *braces_of(const struct value *value)
{
	return value->fields.count ? "" : value->size ? "{...}" : "{}";
}

const char *bad_pointer_text(uint64_t address, char room[BAD_POINTER_ROOM])
{
	snprintf(room, BAD_POINTER_ROOM, "<%#" PRIx64 ">", address);
	return address ? room : "NULL";
}

static void put_bare_value(byte_vec *text, const struct value *value, struct names *names)
{
	uint64_t number = value_as_unsigned(value);
	char character = (char)number;
	char room[BAD_POINTER_ROOM];

	switch (value->type) {
	case VALUE_AUTO:
	case VALUE_DECLARED:
		put_auto(text, value);
		break;
	case VALUE_SIGNED:
		put_format(text, "%" PRId64, value_as_signed(value));
		break;
	case VALUE_UNSIGNED:
		put_format(text, number > LARGEST_DECIMAL ? "%#" PRIx64 : "%" PRIu64, number);
		break;
	case VALUE_OCTAL:
		put_format(text, "%#" PRIo64, number);
		break;
	case VALUE_CHAR:
		put(text, "'");
		put_escaped(text, &character, 1, false);
		put(text, "'");
		break;
	case VALUE_FLOAT:
		put_format(text, "%f", value_as_float(value));
		break;
	case VALUE_STRING:
	case VALUE_STD_STRING:
		put_quoted(text, value);
		put(text, value->type == VALUE_STD_STRING ? "s" : "");
		break;
	case VALUE_BAD_STRING:
		put_format(text, "\"%s\"", bad_pointer_text(number, room));
		break;
	case VALUE_POINTER:
		if (value->text_length)
			put_symbol(text, value, names);
		else
			put_format(text, "%#" PRIx64, number);
		break;
	case VALUE_ENUM:
		if (value_name_length(value))
			put_printable(text, value->text, value_name_length(value));
		else
			put_format(text, "%" PRId64, value_as_signed(value));
		break;
	case VALUE_STRUCT:
		put_printable(text, value->text ? value->text : "", value_name_length(value));
		put(text, braces_of(value));
		break;
	case VALUE_HEX:
	default:
		put_format(text, "%#" PRIx64, number);
	}
}

/* Its fields and its errno. A damaged trace may nest fields without end. */
static void put_additions(byte_vec *text, const struct value *value, struct names *names, int depth)
{
	struct fields fields = value->fields;
	struct value field;
	const char *name, *separator = "";

	if (value->fields.count) {
		put(text, "{");
		while (depth < FIELD_DEPTH_LIMIT && payload_take_field(&fields, &name, &field)) {
			put(text, separator);
			put_printable(text, name, strlen(name));
			put(text, *name ? "=" : "");
			put_bare_value(text, &field, names);
			put_additions(text, &field, names, depth + 1);
			separator = ", ";
		}
		put_format(text, fields.count || fields.has_more ? "%s...}" : "%.0s}", separator);
	}
	if (value->error_name.size) {
		put(text, " ");
		put_printable(text, (const char *)value->error_name.bytes, value->error_name.size);
	}
}

void value_format(const struct value *value, struct names *names, byte_vec *text)
{
	put_bare_value(text, value, names);
	put_additions(text, value, names, 0);
}

void payload_format_values(struct payload values, struct names *names, byte_vec *text)
{
	struct value value;

	for (const char *separator = ""; payload_take_value(&values, &value); separator = ", ") {
		put(text, separator);
		value_format(&value, names, text);
	}
}

static void put_painted(byte_vec *text, const char *color, const uint8_t *bytes, size_t length)
{
	put(text, color);
	VEC_APPEND(text, bytes, length);
	put(text, COLOR_RESET);
}

static void paint_flags(byte_vec *text, const byte_vec *plain)
{
	const uint8_t *name = plain->items, *end = name + plain->count;

	for (const uint8_t *bar; (bar = memchr(name, '|', (size_t)(end - name))); name = bar + 1) {
		put_painted(text, COLOR_BLUE, name, (size_t)(bar - name));
		put_painted(text, COLOR_BOLD, bar, 1);
	}
	put_painted(text, COLOR_BLUE, name, (size_t)(end - name));
}

static void paint_value(byte_vec *text, const struct value *value, const byte_vec *plain)
{
	size_t painted = plain->count;

	switch (value->type) {
	case VALUE_ENUM:
		paint_flags(text, plain);
		return;
	case VALUE_STD_STRING:
		painted -= strlen("s");
		__attribute__((fallthrough));
	case VALUE_STRING:
	case VALUE_BAD_STRING:
	case VALUE_CHAR:
		put_painted(text, COLOR_MAGENTA, plain->items, painted);
		break;
	case VALUE_STRUCT:
		painted -= strlen(braces_of(value));
		put_painted(text, COLOR_CYAN, plain->items, painted);
		break;
	default:
		if (value->type == VALUE_POINTER && value->text_length)
			put_painted(text, COLOR_CYAN, plain->items, painted);
		else
			painted = 0;
	}
	VEC_APPEND(text, plain->items + painted, plain->count - painted);
}

void payload_paint_values(struct payload values, struct names *names, byte_vec *text)
{
	AUTO_VEC byte_vec plain = { 0 };
	struct value value;

	for (const char *separator = ""; payload_take_value(&values, &value); separator = ", ") {
		put(text, separator);
		plain.count = 0;
		put_bare_value(&plain, &value, names);
		paint_value(text, &value, &plain);
		put_additions(text, &value, names, 0);
	}
}

/* Beside a call they stand in parentheses, and a change has its sign. */
static void put_fields(byte_vec *text, const struct note_layout *layout, struct payload values,
		       bool is_beside_call)
{
	struct value value;
	size_t shown = 0;

	for (; shown < COUNT_OF(layout->fields) && layout->fields[shown] &&
	       payload_take_value(&values, &value);
	     shown++) {
		put_format(text, "%s%s=",
			   shown	  ? " " :
			   is_beside_call ? " (" :
					    "",
			   layout->fields[shown]);
		put(text,
		    is_beside_call && layout->is_change && value_as_signed(&value) >= 0 ? "+" : "");
		value_format(&value, NULL, text);
		put(text, layout->unit ? layout->unit : "");
	}
	put(text, shown && is_beside_call ? ")" : "");
}

void payload_format_counters(struct payload note, byte_vec *text)
{
	enum note_kind kind = payload_take_note(&note);

	if (note_has_counters(kind))
		put_fields(text, &note_layouts[kind], note, false);
}

static void put_stack(byte_vec *text, struct payload frames, const char *link)
{
	struct value frame;

	for (const char *separator = ": "; payload_take_value(&frames, &frame); separator = link) {
		put(text, separator);
		if (frame.text_length)
			put_printable(text, frame.text, frame.text_length);
		else
			put_format(text, "<%" PRIx64 ">", frame.number);
	}
}

static void put_probe(byte_vec *text, struct payload values)
{
	struct value name = { .text = "" };

	payload_take_value(&values, &name);
	put_printable(text, name.text, name.text_length);
	put(text, "(");
	payload_format_values(values, NULL, text);
	put(text, ")");
}

static void put_waker(byte_vec *text, struct payload values)
{
	struct value tid = { 0 }, name = { .text = "" };

	payload_take_value(&values, &tid);
	payload_take_value(&values, &name);
	put(text, tid.number ? "linux:woken by " : "linux:woken by an interrupt");
	if (!tid.number)
		return;
	put_printable(text, name.text, name.text_length);
	put_format(text, " [%" PRIu64 "]", tid.number);
}

void payload_format_note(struct payload note, byte_vec *text)
{
	struct lock_note lock;

	if (lock_note_read(note, &lock)) {
		AUTO_FREE char *words = lock_note_text(&lock);

		put(text, words);
		return;
	}
	enum note_kind kind = payload_take_note(&note);
	struct value value = { .text = "" };

	switch (kind) {
	case NOTE_GAP:
		if (payload_take_value(&note, &value) && value.number)
			put_format(text, "LOST %" PRIu64 " records!!", value.number);
		else
			put(text, "LOST some records!!");
		break;
	case NOTE_CALL_SITE:
	case NOTE_EXTERNAL:
		put_format(text, "%s%s ", note_name(kind), kind == NOTE_EXTERNAL ? ":" : "");
		/* fall through */
	case NOTE_COMMENT:
		payload_take_value(&note, &value);
		put_printable(text, value.text, value.text_length);
		break;
	case NOTE_PROBE:
		put_probe(text, note);
		break;
	case NOTE_WOKEN:
		put_waker(text, note);
		break;
	case NOTE_NATIVE_STACK:
	case NOTE_BACKTRACE:
		put(text, note_name(kind));
		put_stack(text, note, kind == NOTE_BACKTRACE ? " > " : " < ");
		break;
	default:
		put(text, note_name(kind));
		if (kind < NOTE_KINDS)
			put_fields(text, &note_layouts[kind], note, true);
	}
}
