#include "cmds/tui/view.h"

const uint8_t column_order[CALL_FIELD_COUNT] = {
	CALL_FIELD_TOTAL, CALL_FIELD_TOTAL_AVG, CALL_FIELD_TOTAL_MIN, CALL_FIELD_TOTAL_MAX,
	CALL_FIELD_SELF,  CALL_FIELD_SELF_AVG,	CALL_FIELD_SELF_MIN,  CALL_FIELD_SELF_MAX,
	CALL_FIELD_CALLS, CALL_FIELD_SIZE,	CALL_FIELD_ADDRESS,
};

void append_headings(uint64_t fields, byte_vec *cells)
{
	char text[CALL_FIELDS_ROOM];
	char *end = text;
	for (size_t at = 0; at < CALL_FIELD_COUNT; at++)
		end = put_field_headings(end, fields & FIELD_BIT(column_order[at]));
	VEC_APPEND(cells, text, end - text);
}

void append_cells(uint64_t fields, const struct call_figures *figures, byte_vec *cells)
{
	char text[CALL_FIELDS_ROOM];
	char *end = text;
	for (size_t at = 0; at < CALL_FIELD_COUNT; at++)
		end = put_field_cells(end, fields & FIELD_BIT(column_order[at]), figures, false);
	VEC_APPEND(cells, text, end - text);
}

void view_free(struct view *view)
{
	if (view->kind->release)
		view->kind->release(view);
	free(view);
}

uint32_t view_label_at(const struct view *view, size_t row)
{
	return view->kind->label_at && row < view->row_count ? view->kind->label_at(view, row) :
							       NO_INDEX;
}

static bool is_filler(const struct view *view, size_t row)
{
	return view->kind->is_filler && view->kind->is_filler(view, row);
}

void view_move(struct view *view, ptrdiff_t row)
{
	if (!view->row_count)
		return;
	size_t target = MIN((size_t)MAX(row, 0), view->row_count - 1);
	if (target < view->cursor)
		while (target && is_filler(view, target))
			target--;
	if (!target)
		view->top = 0;
	while (is_filler(view, target))
		target++;
	view->cursor = target;
}

void view_scroll(struct view *view, ptrdiff_t row)
{
	view->top = MAX(row, 0);
	while (view->top < view->row_count && is_filler(view, view->top))
		view->top++;
}

/* The last row that is no filler on a screen that starts with `top`. */
static size_t bottom_row(const struct view *view, size_t top, size_t rows)
{
	size_t bottom = MIN(top + rows, view->row_count) - 1;
	while (bottom > top && is_filler(view, bottom))
		bottom--;
	return bottom;
}

void view_page(struct view *view, size_t rows, bool backwards)
{
	if (!view->row_count)
		return;
	size_t edge = backwards ? view->top : bottom_row(view, view->top, rows);
	if (view->cursor != edge) {
		view->cursor = edge;
	} else if (backwards) {
		view_move(view, (ptrdiff_t)edge - (ptrdiff_t)rows);
	} else {
		view_move(view, (ptrdiff_t)edge + 1);
		view->cursor = bottom_row(view, view->cursor, rows);
	}
}

void view_centre(struct view *view, size_t rows)
{
	size_t half = rows / 2 + 1;
	if (view->cursor >= view->top + half) {
		/* As in uftrace, a function leaves at the top for each that is left below. */
		for (size_t below = bottom_row(view, view->top, rows) + 1;
		     below < view->row_count && view->cursor >= view->top + half; below++)
			if (!is_filler(view, below))
				view_scroll(view, (ptrdiff_t)view->top + 1);
	} else {
		view->top = view->cursor - MIN(half, view->cursor);
		view->top -= is_filler(view, view->top);
	}
}

static bool row_holds(const struct view *view, size_t row, const char *text)
{
	uint32_t label = view_label_at(view, row);
	return label != NO_INDEX && strstr(labels_name(view->labels, label), text);
}

bool view_find(struct view *view, const char *text, bool backwards)
{
	size_t step = backwards ? SIZE_MAX : 1;
	for (size_t row = view->cursor + step; row < view->row_count; row += step) {
		if (row_holds(view, row, text)) {
			view->cursor = row;
			return true;
		}
	}
	return false;
}

size_t view_count_matches(struct view *view, const char *text)
{
	if (!view->is_counted) {
		view->match_count = 0;
		for (size_t row = 0; row < view->row_count; row++)
			view->match_count += row_holds(view, row, text);
		view->is_counted = true;
	}
	return view->match_count;
}
