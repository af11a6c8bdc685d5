#include "cmds/report/table.h"

#include <inttypes.h>

#include "cmds/options/fields.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"

#define GAP "  "
#define NAME_RULE_WIDTH 20

uint64_t *table_add_row(struct table *table, const char *name, const char *source)
{
	VEC_PUSH(&table->rows, { text_for_terminal(name), source ? text_for_terminal(source) : NULL,
				 NEW_ARRAY(uint64_t, table->field_count) });
	return VEC_LAST(&table->rows).cells;
}

uint64_t table_keep_text(struct table *table, char *text)
{
	VEC_PUSH(&table->texts, text);
	return table->texts.count - 1;
}

void table_rename_row(struct table_row *row, const char *name)
{
	free(row->name);
	row->name = text_for_terminal(name);
}

void table_free(struct table *table)
{
	VEC_FOR_EACH (row, &table->rows) {
		free(row->name);
		free(row->source);
		free(row->cells);
	}
	VEC_FREE(&table->rows);
	text_vec_free(&table->texts);
}

struct error *sort_keys_parse(const struct table *table, const char *text, const char *name_key,
			      const char *prefix, struct sort_keys *keys)
{
	struct field_names names = { .rows = table->fields,
				     .count = table->field_count,
				     .row_size = sizeof(struct field) };
	AUTO_FREE char *copy = copy_string(text);
	for (char *rest = copy; rest;) {
		const char *word = text_trim(strsep(&rest, ","));
		bool is_short = !strcmp(word, "avg") || !strcmp(word, "min") ||
				!strcmp(word, "max") || !strcmp(word, "stdv");
		AUTO_FREE char *name =
			format_string("%s%s", is_short && prefix ? prefix : "", word);
		for (char *at = name; (at = strchr(at, '_'));)
			*at = '-';
		size_t key = SORT_BY_NAME;
		struct error *error =
			strcmp(name, name_key) ? field_find(names, name, "sort key", &key) : NULL;
		if (error) {
			struct error *fuller = error_new("--sort: %s %s", error->message, name_key);
			error_free(error);
			fuller->exit_status = 255; /* as uftrace's */
			return fuller;
		}
		if (!memchr(keys->keys, (int)key, keys->count))
			keys->keys[keys->count++] = key;
	}
	return NULL;
}

struct ordering {
	const struct table *table;
	const struct sort_keys *keys;
};

/* The larger first, but thread ids upwards. A longer text is the larger, as with numbers. */
static int compare_cells(const struct table *table, size_t field, uint64_t a, uint64_t b)
{
	enum cell_kind kind = table->fields[field].kind;
	if (kind != CELL_TEXT)
		return kind == CELL_TID ? COMPARE(a, b) : COMPARE(b, a);
	const char *a_text = table->texts.items[a], *b_text = table->texts.items[b];
	return COMPARE(strlen(b_text), strlen(a_text)) ?: strcmp(b_text, a_text);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct table_row *a = left, *b = right;
	const struct ordering *ordering = context;
	for (size_t i = 0; i < ordering->keys->count; i++) {
		size_t key = ordering->keys->keys[i];
		int order = key == SORT_BY_NAME ? strcmp(a->name, b->name) :
						  compare_cells(ordering->table, key, a->cells[key],
								b->cells[key]);
		if (order)
			return order;
	}
	return strcmp(a->name, b->name);
}

void table_sort(struct table *table, const struct sort_keys *keys)
{
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(struct table_row),
			compare_rows, &(struct ordering){ table, keys });
}

unsigned table_cell_width(enum cell_kind kind)
{
	switch (kind) {
	case CELL_TID:
		return 6;
	case CELL_TIMESTAMP:
		return TIMESTAMP_WIDTH;
	case CELL_RANGE:
		return 2 * TIMESTAMP_WIDTH + 1;
	default:
		return DURATION_WIDTH;
	}
}

void table_print_cell(const struct table_style *style, enum cell_kind kind, const uint64_t *cell)
{
	unsigned width = style->is_csv ? 0 : table_cell_width(kind);
	char text[2 * NUMBER_ROOM], *end = text;
	if (kind == CELL_TIME && !style->is_csv) {
		end = put_duration(end, *cell, style->has_color);
	} else if (kind == CELL_PERCENT) {
		end += sprintf(end, "%" PRIu64 ".%02u%s", *cell / 100, (unsigned)(*cell % 100),
			       style->is_csv ? "" : "%");
	} else if (kind == CELL_RANGE) {
		end = put_timestamp(put_string(put_timestamp(end, cell[0], 0), "~"), cell[1], 0);
	} else if (kind == CELL_TIMESTAMP) {
		end = put_timestamp(end, *cell, 0);
	} else {
		end = put_decimal(end, *cell, 0);
	}
	for (unsigned length = end - text; length < width; length++)
		putc_unlocked(' ', style->stream);
	fwrite_unlocked(text, 1, end - text, style->stream);
}

/* A spreadsheet would run what starts like a formula; an apostrophe keeps it text. */
static void print_csv_text(const char *text, FILE *stream)
{
	const char *start = text + strspn(text, " ");
	bool is_formula = *start && strchr("=+-@", *start);
	bool is_quoted = is_formula || strpbrk(text, ",;\"");
	fputs(is_formula ? "\"'" : is_quoted ? "\"" : "", stream);
	for (; *text; text++) {
		if (*text == '"')
			putc_unlocked('"', stream);
		putc_unlocked(*text, stream);
	}
	fputs(is_quoted ? "\"" : "", stream);
}

void table_print_name(const struct table_row *row, const struct table_style *style, const char *gap)
{
	if (style->is_csv) {
		print_csv_text(row->name, style->stream);
		if (style->with_source) {
			fputc(',', style->stream);
			print_csv_text(row->source ?: "", style->stream);
		}
	} else {
		fprintf(style->stream, "%s%-*s", gap, (int)style->name_width, row->name);
		if (style->with_source && row->source)
			fprintf(style->stream,
				style->has_color ? COLOR_GRAY " [%s]" COLOR_RESET : " [%s]",
				row->source);
	}
	fputc('\n', style->stream);
}

void table_print_name_title(const struct table *table, const struct table_style *style,
			    const char *gap)
{
	const char *source = style->is_csv    ? ",Source" :
			     style->has_color ? COLOR_GRAY " [Source]" COLOR_RESET :
						" [Source]";
	fprintf(style->stream, "%s%s%s\n", style->is_csv ? "" : gap, table->name_title,
		style->with_source ? source : "");
}

void table_print_rule(const struct table_style *style, const char *gap, unsigned width)
{
	fputs(gap, style->stream);
	while (width--)
		fputc('=', style->stream);
}

void table_print_name_rule(const struct table_style *style, const char *gap)
{
	table_print_rule(style, gap, NAME_RULE_WIDTH);
	fputc('\n', style->stream);
}

static unsigned column_width(const struct table *table, size_t field)
{
	size_t width = table_cell_width(table->fields[field].kind);
	if (table->fields[field].kind == CELL_TEXT)
		VEC_FOR_EACH (row, &table->rows)
			width = MAX(width, strlen(table->texts.items[row->cells[field]]));
	return (unsigned)width;
}

static void print_header(const struct table *table, const struct table_style *style,
			 const unsigned *widths)
{
	if (style->is_csv)
		fputc('#', style->stream);
	for (size_t i = 0; i < table->field_count; i++) {
		const struct field *field = &table->fields[i];
		if (table->shown >> i & 1 && style->is_csv)
			fprintf(style->stream, "%s,", field->title);
		else if (table->shown >> i & 1)
			fprintf(style->stream, GAP "%*s", (int)widths[i], field->title);
	}
	table_print_name_title(table, style, GAP);
	if (style->is_csv)
		return;
	for (size_t i = 0; i < table->field_count; i++)
		if (table->shown >> i & 1)
			table_print_rule(style, GAP, widths[i]);
	table_print_name_rule(style, GAP);
}

void table_print(const struct table *table, const struct table_style *style)
{
	unsigned widths[MAX_FIELDS] = { 0 };
	for (size_t i = 0; i < table->field_count; i++)
		widths[i] = table->shown >> i & 1 ? column_width(table, i) : 0;
	if (table->shown || style->is_csv)
		print_header(table, style, widths);
	for (size_t row = 0; row < MIN(table->rows.count, style->row_limit); row++) {
		for (size_t i = 0; i < table->field_count; i++) {
			if (!(table->shown >> i & 1))
				continue;
			fputs_unlocked(style->is_csv ? "" : GAP, style->stream);
			const uint64_t *cell = &table->rows.items[row].cells[i];
			if (table->fields[i].kind != CELL_TEXT)
				table_print_cell(style, table->fields[i].kind, cell);
			else if (style->is_csv)
				print_csv_text(table->texts.items[*cell], style->stream);
			else
				fprintf(style->stream, "%*s", (int)widths[i],
					table->texts.items[*cell]);
			fputs_unlocked(style->is_csv ? "," : "", style->stream);
		}
		table_print_name(&table->rows.items[row], style, GAP);
	}
}
