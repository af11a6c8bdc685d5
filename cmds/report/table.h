/* Named rows of numbers, sorted and printed in uftrace's layout or as CSV. */
#pragma once

#include <stdio.h>

#include "utils/base/vec.h"

enum cell_kind {
	CELL_TIME,
	CELL_COUNT,
	CELL_TID, /* sorts upwards */
	CELL_PERCENT, /* in hundredths */
	CELL_TIMESTAMP,
	CELL_RANGE, /* a timestamp, shown with the one in the next cell as -r takes them */
	CELL_TEXT, /* from table_keep_text(); only table_print() shows it */
};

/* What a table's column can hold. */
struct field {
	const char *name;
	const char *title;
	enum cell_kind kind;
};

#define MAX_FIELDS 32

struct table_row {
	char *name; /* safe for a terminal, like `source` */
	char *source; /* or NULL */
	uint64_t *cells; /* one for each field */
};

/* Set the first four members, and zero the rest. */
struct table {
	const struct field *fields;
	size_t field_count;
	uint64_t shown; /* a bit for each field */
	const char *name_title;
	VEC(struct table_row) rows;
	text_vec texts;
	bool has_own_times;
};

/* Returns the row's cells, zeroed. */
uint64_t *table_add_row(struct table *table, const char *name, const char *source);
/* Takes over `text`, which is ASCII, and returns the cell that stands for it. */
uint64_t table_keep_text(struct table *table, char *text);
void table_rename_row(struct table_row *row, const char *name);
void table_free(struct table *table);
#define AUTO_TABLE __attribute__((cleanup(table_free)))

#define SORT_BY_NAME MAX_FIELDS

/* Fields, the largest first, or SORT_BY_NAME. Names also break the last ties. */
struct sort_keys {
	size_t count;
	uint8_t keys[MAX_FIELDS + 1];
};

/*
 * Appends the keys of `text`, as for -s. `name_key` stands for SORT_BY_NAME, and "avg", "min" and
 * "max" get `prefix` in front if there is one.
 */
struct error *sort_keys_parse(const struct table *table, const char *text, const char *name_key,
			      const char *prefix, struct sort_keys *keys);
void table_sort(struct table *table, const struct sort_keys *keys);

struct table_style {
	FILE *stream;
	uint64_t row_limit;
	bool is_csv;
	bool has_color;
	bool with_source;
	unsigned name_width; /* to pad names to */
};

void table_print(const struct table *table, const struct table_style *style);

/* The parts of a table, for one of another layout. The last three end their line. */
void table_print_cell(const struct table_style *style, enum cell_kind kind, const uint64_t *cell);
unsigned table_cell_width(enum cell_kind kind);
void table_print_rule(const struct table_style *style, const char *gap, unsigned width);
void table_print_name_rule(const struct table_style *style, const char *gap);
void table_print_name_title(const struct table *table, const struct table_style *style,
			    const char *gap);
void table_print_name(const struct table_row *row, const struct table_style *style,
		      const char *gap);
