#include "cmds/tui/view.h"

const uint8_t column_order[CALL_FIELD_COUNT] = {
	CALL_FIELD_TOTAL, CALL_FIELD_TOTAL_AVG, CALL_FIELD_TOTAL_MIN, CALL_FIELD_TOTAL_MAX,
	CALL_FIELD_SELF,  CALL_FIELD_SELF_AVG,	CALL_FIELD_SELF_MIN,  CALL_FIELD_SELF_MAX,
	CALL_FIELD_CALLS, CALL_FIELD_SIZE,	CALL_FIELD_ADDRESS,
};

void append_text(byte_vec *bytes, const char *text)
{
	VEC_APPEND(bytes, text, strlen(text));
}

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

static bool row_holds(const struct view *view, size_t row, const char *text)
{
	if (view->kind->label_at) {
		uint32_t label = view_label_at(view, row);
		return label != NO_INDEX && strstr(labels_name(view->labels, label), text);
	}
	struct line line = { 0 };
	view->kind->describe_row(view, row, &line);
	VEC_PUSH(&line.text, '\0');
	bool holds = strstr((const char *)line.text.items, text);
	VEC_FREE(&line.cells);
	VEC_FREE(&line.text);
	return holds;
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

size_t view_count_matches(const struct view *view, const char *text)
{
	size_t count = 0;
	for (size_t row = 0; row < view->row_count; row++)
		count += row_holds(view, row, text);
	return count;
}
