/* The columns that -f puts in front of a line. */
#include <inttypes.h>

#include "cmds/options/fields.h"
#include "cmds/replay/line.h"
#include "utils/base/log.h"
#include "utils/base/text.h"

enum column { DURATION, TID, ADDRESS, TIME, DELTA, ELAPSED, TASK, MODULE };

/* In the order of the output. A title is as wide as its column. */
static const struct {
	const char *name;
	const char *title;
} column_table[] = {
	[DURATION] = { "duration", " DURATION " }, [TID] = { "tid", "   TID  " },
	[ADDRESS] = { "addr", "   ADDRESS  " },	   [TIME] = { "time", "     TIMESTAMP    " },
	[DELTA] = { "delta", " TIMEDELTA" },	   [ELAPSED] = { "elapsed", "  ELAPSED " },
	[TASK] = { "task", "      TASK NAME" },	   [MODULE] = { "module", "     MODULE NAME" },
};

/* Beside the columns' own bits: -r without -f puts its kind of time before the duration. */
#define TIME_LEADS (1U << 8)
#define ELAPSED_LEADS (1U << 9)

struct error *columns_choose(const char *fields, const struct selection_options *selection,
			     uint64_t *chosen)
{
	TRY(error_wrap(
		fields_parse(FIELD_NAMES(column_table), fields, 1 << DURATION | 1 << TID, chosen),
		"--output-fields"));
	if (!selection->from.is_set && !selection->to.is_set)
		return NULL;
	bool is_elapsed = selection->from.is_elapsed || selection->to.is_elapsed;
	if (!fields)
		*chosen |= is_elapsed ? ELAPSED_LEADS : TIME_LEADS;
	else if (*fields == '+')
		*chosen |= 1 << (is_elapsed ? ELAPSED : TIME);
	return NULL;
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct scheduler_record *a = left, *b = right;
	return COMPARE(a->tid, b->tid) ?: COMPARE(a->time, b->time);
}

void columns_init(struct columns *columns, uint64_t chosen, const struct selection *selection,
		  bool may_walk, bool has_color)
{
	*columns = (struct columns){ .chosen = chosen,
				     .catalog = selection->catalog,
				     .first_ns = trace_first_ns(selection->trace),
				     .has_times = trace_has_times(selection->trace),
				     .has_color = has_color };
	AUTO_VEC scheduler_record_vec records = { 0 };
	if (may_walk && chosen & 1 << TASK)
		log_and_free(trace_scheduler_records(selection->trace, &records));
	VEC_FOR_EACH (record, &records)
		if (record->kind == NOTE_TASK_NAME)
			VEC_PUSH(&columns->renames, *record);
	VEC_SORT(&columns->renames, by_thread_and_time);
}

void columns_free(struct columns *columns)
{
	map_free(&columns->last_time_of_tid);
	VEC_FREE(&columns->renames);
}

static char *put_titles(const struct columns *columns, char *at)
{
	if (columns->chosen & (TIME_LEADS | ELAPSED_LEADS))
		at = put_string(put_spaces(at, 1),
				column_table[columns->chosen & TIME_LEADS ? TIME : ELAPSED].title);
	for (size_t i = 0; i < COUNT_OF(column_table); i++)
		if (columns->chosen >> i & 1)
			at = put_string(put_spaces(at, 1), column_table[i].title);
	return at;
}

void columns_set_thread(struct columns *columns, int32_t tid)
{
	columns->tid = tid;
	columns->tid_length =
		snprintf(columns->tid_text, sizeof(columns->tid_text), " [%6" PRId32 "]", tid);
}

char *columns_put_header(const struct columns *columns, char *at)
{
	char *end = put_titles(columns, at);
	*at = '#';
	return put_string(end, "   FUNCTION");
}

char *columns_put_blank(const struct columns *columns, char *at)
{
	if (!columns->chosen)
		return at;
	return put_string(put_spaces(at, put_titles(columns, at) - at), " | ");
}

/* Cuts it to the column, between characters. */
static char *put_name(char *at, const char *name, enum column column)
{
	size_t width = strlen(column_table[column].title), characters = 0, length = 0;
	bool is_plain = true;
	for (const char *byte = name; *byte; byte++)
		is_plain &= *byte >= ' ' && *byte <= '~';
	AUTO_FREE char *safe = is_plain ? NULL : text_for_terminal(name);
	name = safe ?: name;
	for (; name[length]; length++)
		if ((name[length] & 0xc0) != 0x80 && ++characters > width)
			break;
	return put_bytes(put_spaces(at, 1 + width - MIN(characters, width)), name, length);
}

static char *put_time_column(const struct columns *columns, char *at, uint64_t ns)
{
	*at++ = ' ';
	return put_duration(at, columns->has_times ? ns : 0, columns->has_color);
}

static char *put_timestamp_column(const struct columns *columns, char *at, uint64_t ns)
{
	*at++ = ' ';
	return columns->has_times ? put_timestamp(at, ns, TIMESTAMP_WIDTH) :
				    put_spaces(at, TIMESTAMP_WIDTH);
}

/* Before its first rename, a thread goes by the name of its program. */
static char *put_task_name(const struct columns *columns, char *at, const struct line *line)
{
	const struct task *task = &columns->catalog->tasks.items[line->task];
	const struct scheduler_record *renames = columns->renames.items;
	struct scheduler_record now = { .time = line->time, .tid = task->tid };
	size_t low = 0;
	for (size_t high = columns->renames.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (by_thread_and_time(&renames[middle], &now) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && renames[low - 1].tid == task->tid)
		return put_name(at, renames[low - 1].name, TASK);
	if (low == columns->renames.count || renames[low].tid != task->tid)
		return put_name(at, task->name, TASK);
	return put_name(at, text_base_name(columns->catalog->modules.items[task->executable].path),
			TASK);
}

static char *put_delta(struct columns *columns, char *at, uint64_t time)
{
	uint64_t *last = map_at(&columns->last_time_of_tid, (uint32_t)columns->tid);
	at = put_time_column(columns, at, *last ? time - MIN(*last, time) : 0);
	*last = time;
	return at;
}

static char *put_address(const struct columns *columns, char *at, const struct line *line)
{
	size_t width = strlen(column_table[ADDRESS].title);
	*at++ = ' ';
	if (line->function != NO_INDEX)
		return put_hex(at,
			       catalog_shown_address(columns->catalog, line->function, line->task),
			       width);
	return line->wait_number ? put_hex(at, line->wait_number, width) : put_spaces(at, width);
}

static const char *module_name(const struct catalog *catalog, const struct line *line)
{
	if (line->function == NO_INDEX)
		return line->wait_number ? "[event]" : "";
	return text_base_name(
		catalog->modules.items[catalog->functions.items[line->function].module].path);
}

static char *put_rare_columns(struct columns *columns, char *at, const struct line *line)
{
	if (columns->chosen & 1 << ADDRESS)
		at = put_address(columns, at, line);
	if (columns->chosen & 1 << TIME)
		at = put_timestamp_column(columns, at, line->time);
	if (columns->chosen & 1 << DELTA)
		at = put_delta(columns, at, line->time);
	if (columns->chosen & 1 << ELAPSED)
		at = put_time_column(columns, at, line->time - MIN(columns->first_ns, line->time));
	if (columns->chosen & 1 << TASK)
		at = put_task_name(columns, at, line);
	if (columns->chosen & 1 << MODULE)
		at = put_name(at, module_name(columns->catalog, line), MODULE);
	return at;
}

char *columns_put(struct columns *columns, char *at, const struct line *line, const char *label)
{
	uint64_t chosen = columns->chosen;
	if (!chosen)
		return at;
	if (UNLIKELY(chosen & TIME_LEADS))
		at = put_timestamp_column(columns, at, line->time);
	if (UNLIKELY(chosen & ELAPSED_LEADS))
		at = put_time_column(columns, at, line->time - MIN(columns->first_ns, line->time));
	if (chosen & 1 << DURATION)
		at = UNLIKELY(label) ? put_name(at, label, DURATION) :
				       put_time_column(columns, at, line->duration);
	if (chosen & 1 << TID) {
		memcpy(at, columns->tid_text, sizeof(columns->tid_text));
		at += columns->tid_length;
	}
	if (UNLIKELY(chosen >> ADDRESS))
		at = put_rare_columns(columns, at, line);
	return put_string(at, " | ");
}
