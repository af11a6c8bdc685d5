/* report --diff: how each row changes from the input to another. A plus means more in the other. */
#include <inttypes.h>
#include <math.h>

#include "cmds/report/views.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"

#define GAP "   "
#define CHANGE_WIDTH 11
#define FULL_PERCENT_WIDTH 8
#define LARGEST_PERCENT 999.99
#define MILD_PERCENT 3
#define STRONG_PERCENT 30
#define MILD_NS (5 * NS_PER_US)
#define STRONG_NS (100 * NS_PER_US)

struct row_pair {
	const struct table_row *named;
	const uint64_t *base, *other;
};

struct diff {
	struct table base, other;
	char *base_command, *other_command;
	struct sort_keys keys;
	struct diff_policy policy;
	VEC(struct row_pair) pairs;
};

static void diff_free(struct diff *diff)
{
	table_free(&diff->base);
	table_free(&diff->other);
	free(diff->base_command);
	free(diff->other_command);
	VEC_FREE(&diff->pairs);
}

static void pair_rows(struct diff *diff)
{
	static const uint64_t absent[MAX_FIELDS];
	table_sort(&diff->base, &(struct sort_keys){ 0 });
	table_sort(&diff->other, &(struct sort_keys){ 0 });
	const struct table_row *base = diff->base.rows.items, *other = diff->other.rows.items;
	for (size_t i = 0, j = 0; i < diff->base.rows.count || j < diff->other.rows.count;) {
		int order = i == diff->base.rows.count	? 1 :
			    j == diff->other.rows.count ? -1 :
							  strcmp(base[i].name, other[j].name);
		VEC_PUSH(&diff->pairs,
			 { order <= 0 ? &base[i] : &other[j], order <= 0 ? base[i].cells : absent,
			   order >= 0 ? other[j].cells : absent });
		i += order <= 0;
		j += order >= 0;
	}
}

static double change_of(uint64_t base, uint64_t other)
{
	return other >= base ? (double)(other - base) : -(double)(base - other);
}

static bool is_in_percent(const struct diff *diff, size_t field)
{
	return diff->policy.is_percent && diff->base.fields[field].kind == CELL_TIME;
}

static double sort_value(const struct diff *diff, const struct row_pair *pair, size_t field)
{
	uint64_t base = pair->base[field], other = pair->other[field];
	if (diff->policy.sort_column != SORT_BY_CHANGE)
		return (double)(diff->policy.sort_column == SORT_BY_BASE ? base : other);
	double change = change_of(base, other);
	if (is_in_percent(diff, field))
		change = base ? change / (double)base : 0;
	return change;
}

static int compare_pairs(const void *left, const void *right, void *context)
{
	const struct row_pair *a = left, *b = right;
	const struct diff *diff = context;
	for (size_t i = 0; i < diff->keys.count && diff->keys.keys[i] != SORT_BY_NAME; i++) {
		double a_value = sort_value(diff, a, diff->keys.keys[i]);
		double b_value = sort_value(diff, b, diff->keys.keys[i]);
		if (!diff->policy.is_signed && fabs(a_value) != fabs(b_value))
			return COMPARE(fabs(b_value), fabs(a_value));
		if (a_value != b_value)
			return COMPARE(b_value, a_value);
	}
	return strcmp(a->named->name, b->named->name);
}

enum emphasis { PLAIN, MILD, STRONG };

/* As in uftrace: red or magenta for more, and blue or cyan for less. The unit keeps its colour. */
static void print_signed(const struct table_style *style, unsigned width, int sign,
			 enum emphasis emphasis, const char *text, const char *colored_unit)
{
	static const char *const colors[][2] = {
		[MILD] = { COLOR_CYAN, COLOR_MAGENTA }, [STRONG] = { COLOR_BLUE, COLOR_RED }
	};
	if (style->is_csv || !style->has_color || !sign || !emphasis) {
		fprintf(style->stream, "%*s", style->is_csv ? 0 : (int)width, text);
		return;
	}
	size_t length = strlen(text), number_length = strcspn(text, " %");
	fprintf(style->stream, "%*s%s%.*s" COLOR_RESET "%s", (int)(MAX(width, length) - length), "",
		colors[emphasis][sign > 0], (int)number_length, text,
		colored_unit ?: text + number_length);
}

static unsigned change_width(const struct diff *diff, size_t field)
{
	if (diff->policy.is_full && is_in_percent(diff, field))
		return FULL_PERCENT_WIDTH;
	if (diff->base.fields[field].kind == CELL_COUNT && diff->policy.is_full)
		return CHANGE_WIDTH - 1;
	return MAX(CHANGE_WIDTH, table_cell_width(diff->base.fields[field].kind));
}

static void print_change(const struct diff *diff, const struct table_style *style, size_t field,
			 uint64_t base, uint64_t other)
{
	enum cell_kind kind = diff->base.fields[field].kind;
	uint64_t size = MAX(base, other) - MIN(base, other);
	int sign = COMPARE(other, base);
	const char *sign_text = sign < 0 ? "-" : style->is_csv ? "" : "+";
	char text[2 * NUMBER_ROOM];
	struct number_text colored = duration_text(size, true);
	const char *colored_unit = NULL;
	enum emphasis emphasis = STRONG;
	if (is_in_percent(diff, field) && (!base || !other)) {
		strcpy(text, style->is_csv ? "" : "N/A ");
	} else if (is_in_percent(diff, field)) {
		double percent = 100 * (double)size / (double)base;
		emphasis = percent > STRONG_PERCENT ? STRONG :
			   percent > MILD_PERCENT   ? MILD :
						      PLAIN;
		sprintf(text, "%s%.2f%s", sign_text,
			style->is_csv ? percent : MIN(percent, LARGEST_PERCENT),
			style->is_csv ? "" : "%");
	} else if (kind == CELL_TIME && !style->is_csv) {
		struct number_text time = duration_text(size, false);
		emphasis = size >= STRONG_NS ? STRONG : size >= MILD_NS ? MILD : PLAIN;
		colored_unit = colored.text + strlen("999.999");
		sprintf(text, "%s%s", size ? sign_text : "0 us",
			time.text + strspn(time.text, " "));
	} else if (kind == CELL_PERCENT) {
		sprintf(text, "%s%.2f%s", sign_text, (double)size / 100, style->is_csv ? "" : "%");
	} else if (kind == CELL_TIMESTAMP) {
		sprintf(text, "%s%s", sign_text, timestamp_text(size).text);
	} else {
		sprintf(text, "%s%" PRIu64, sign_text, size);
	}
	print_signed(style, change_width(diff, field), sign, emphasis, text, colored_unit);
}

static const char *inner_gap(enum cell_kind kind)
{
	return kind == CELL_COUNT ? " " : "  ";
}

static void print_pair(const struct diff *diff, const struct table_style *style,
		       const struct row_pair *pair)
{
	for (size_t i = 0; i < diff->base.field_count; i++) {
		if (!(diff->base.shown >> i & 1))
			continue;
		enum cell_kind kind = diff->base.fields[i].kind;
		const uint64_t *sides[] = { &pair->base[i], &pair->other[i] };
		fputs(style->is_csv ? "" : GAP, style->stream);
		for (size_t side = 0; diff->policy.is_full && side < COUNT_OF(sides); side++) {
			if (kind == CELL_TIME && !*sides[side] && !style->is_csv)
				fprintf(style->stream, "%*s", DURATION_WIDTH, "-");
			else
				table_print_cell(style, kind, sides[side]);
			fputs(style->is_csv ? "," : inner_gap(kind), style->stream);
		}
		print_change(diff, style, i, pair->base[i], pair->other[i]);
		fputs(style->is_csv ? "," : "", style->stream);
	}
	table_print_name(pair->named, style, GAP);
}

static unsigned column_width(const struct diff *diff, size_t field)
{
	enum cell_kind kind = diff->base.fields[field].kind;
	unsigned side_width = table_cell_width(kind) + strlen(inner_gap(kind));
	return change_width(diff, field) + (diff->policy.is_full ? 2 * side_width : 0);
}

static void print_titles(const struct diff *diff, const struct table_style *style)
{
	fputs(style->is_csv ? "#" : "", style->stream);
	for (size_t i = 0; i < diff->base.field_count; i++) {
		const char *title = diff->base.fields[i].title;
		if (!(diff->base.shown >> i & 1))
			continue;
		AUTO_FREE char *full =
			format_string("%s%s", title, diff->policy.is_full ? " (diff)" : "");
		if (style->is_csv && diff->policy.is_full)
			fprintf(style->stream, "%s (base),%s (other),%s,", title, title, full);
		else if (style->is_csv)
			fprintf(style->stream, "%s,", title);
		else
			fprintf(style->stream, GAP "%*s", (int)column_width(diff, i), full);
	}
	table_print_name_title(&diff->base, style, GAP);
	if (style->is_csv)
		return;
	for (size_t i = 0; i < diff->base.field_count; i++)
		if (diff->base.shown >> i & 1)
			table_print_rule(style, GAP, column_width(diff, i));
	table_print_name_rule(style, GAP);
}

static void print_side(FILE *stream, const char *label, const profile_input_vec *inputs,
		       const char *command)
{
	fprintf(stream, "#  %s:", label);
	VEC_FOR_EACH (input, inputs) {
		AUTO_FREE char *path = text_for_terminal(input->path);
		fprintf(stream, " %s", path);
	}
	AUTO_FREE char *safe = command ? text_for_terminal(command) : NULL;
	if (safe)
		fprintf(stream, "\t(from %s)", safe);
	fputc('\n', stream);
}

struct error *report_diff(const struct report *report)
{
	__attribute__((cleanup(diff_free))) struct diff diff = { .policy =
									 report->options->policy };
	profile_input_vec other = { &(struct profile_input){ report->options->diff, 1 }, 1, 1 };
	struct sort_keys other_keys;
	TRY(load_function_table(report, &report->reading->inputs, &diff.base, &diff.keys,
				&diff.base_command));
	TRY(load_function_table(report, &other, &diff.other, &other_keys, &diff.other_command));
	/* If one side has no times, only its columns can be compared. */
	if (diff.base.shown & ~diff.other.shown)
		diff.keys = other_keys;
	diff.base.shown &= diff.other.shown;
	pair_rows(&diff);
	if (diff.pairs.count)
		qsort_r(diff.pairs.items, diff.pairs.count, sizeof(struct row_pair), compare_pairs,
			&diff);

	struct table_style style;
	TRY(report_start_output(report, &style));
	if (!style.is_csv) {
		fputs("#\n# tracer diff\n", style.stream);
		print_side(style.stream, "[0] base", &report->reading->inputs, diff.base_command);
		print_side(style.stream, "[1] diff", &other, diff.other_command);
		fputs("#\n", style.stream);
	}
	if (diff.base.shown || style.is_csv)
		print_titles(&diff, &style);
	for (size_t i = 0; i < MIN(diff.pairs.count, style.row_limit); i++)
		print_pair(&diff, &style, &diff.pairs.items[i]);
	return NULL;
}
