/*
 * One screenful of the TUI: a list of rows with a cursor. screen.c draws any view and browser.c
 * moves in it; each kind supplies the rows.
 */
#pragma once

#include "cmds/graph/fields.h"

/* Text with no terminator. The cells stay put when the rest scrolls sideways. */
struct line {
	byte_vec cells;
	byte_vec text;
};

struct view;

/* Only the first two are required. */
struct view_kind {
	void (*describe_heading)(const struct view *view, struct line *line);
	void (*describe_row)(const struct view *view, size_t row, struct line *line);
	/* The row's function, or NO_INDEX. */
	uint32_t (*label_at)(const struct view *view, size_t row);
	/* Whether the cursor passes over the row. Never true of the last. */
	bool (*is_filler)(const struct view *view, size_t row);
	/* Gives a row to each hidden function whose name holds `text`. */
	void (*uncover)(struct view *view, const char *text);
	/* A key that means nothing to views in general. */
	void (*press)(struct view *view, int key);
	/* The user has chosen other columns. */
	void (*refresh)(struct view *view);
	/* For a row that has a function, which of those with its name. */
	const struct label *(*variant_at)(const struct view *view, size_t row);
	/* In a tree, the levels by which the row is indented. */
	size_t (*depth_at)(const struct view *view, size_t row);
	void (*release)(struct view *view);
};

struct view {
	const struct view_kind *kind;
	const char *name; /* for the status line */
	const struct labels *labels;
	uint64_t *fields; /* its columns, as a set of enum call_field; NULL if it has no choice */
	uint64_t usual_fields; /* those that are offered even while they are not shown */
	size_t row_count;
	size_t cursor;
	size_t top; /* the first row on the screen */
	size_t shift; /* columns scrolled sideways */
	size_t match_count; /* of the search; whoever changes the rows clears `is_counted` */
	bool is_counted;
};

void view_free(struct view *view);
DEFINE_AUTO(view_free, struct view *)
uint32_t view_label_at(const struct view *view, size_t row);
/* Makes `row` the top one, or the next if it is a filler. */
void view_scroll(struct view *view, ptrdiff_t row);
/* Moves to the edge of a screen of `rows`, or from there to the edge of the next. */
void view_page(struct view *view, size_t rows, bool backwards);
/* Scrolls the cursor to the middle of a screen of `rows`. */
void view_centre(struct view *view, size_t rows);
/* Moves the cursor to `row`, or past fillers from there in the direction of travel. */
void view_move(struct view *view, ptrdiff_t row);
/* Moves to the next or the previous row whose name holds `text`, if there is one. */
bool view_find(struct view *view, const char *text, bool backwards);
/* Counts them only if `is_counted` is clear. */
size_t view_count_matches(struct view *view, const char *text);

/* From left to right, as enum call_field. */
extern const uint8_t column_order[CALL_FIELD_COUNT];

void append_headings(uint64_t fields, byte_vec *cells);
void append_cells(uint64_t fields, const struct call_figures *figures, byte_vec *cells);

/* The kinds. Whatever they are given must outlive them. */

struct view *tree_view_new(const struct call_summary *summary, uint32_t root, uint64_t *fields);
/* The callers and callees of one function below `root`; NULL if it is not there. */
struct view *function_view_new(const struct call_summary *summary, uint32_t root, uint32_t label,
			       uint64_t *fields);

#define REPORT_USUAL_FIELDS (FIELD_BIT(CALL_FIELD_COUNT) - 1 - FIELD_BIT(CALL_FIELD_ADDRESS))

/* Keys are enum call_field, or SORT_BY_NAME. */
#define SORT_BY_NAME CALL_FIELD_COUNT
struct view *report_view_new(struct call_summary *summary, uint64_t *fields,
			     const u32_vec *sort_keys);

/* A row for each line of `text`, which it takes over. */
struct view *text_view_new(const char *name, const char *heading, char *text);
