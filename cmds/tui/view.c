#include "cmds/tui/view.h"

void append_text(byte_vec *bytes, const char *text)
{
	VEC_APPEND(bytes, text, strlen(text));
}

void append_headings(uint64_t fields, byte_vec *cells)
{
	char text[CALL_FIELDS_ROOM];
	VEC_APPEND(cells, text, put_field_headings(text, fields) - text);
}

void append_cells(uint64_t fields, const struct call_figures *figures, byte_vec *cells)
{
	char text[CALL_FIELDS_ROOM];
	VEC_APPEND(cells, text, put_field_cells(text, fields, figures, false) - text);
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

static bool row_holds(const struct view *view, size_t row, const char *text, struct line *line)
{
	if (view->kind->label_at) {
		uint32_t label = view_label_at(view, row);
		return label != NO_INDEX && strstr(labels_name(view->labels, label), text);
	}
	line->cells.count = line->text.count = 0;
	view->kind->describe_row(view, row, line);
	VEC_PUSH(&line->text, '\0');
	return strstr((const char *)line->text.items, text);
}

bool view_find(struct view *view, const char *text, size_t row, bool backwards)
{
	struct line line = { 0 };
	bool found = false;
	for (size_t step = 0; step < view->row_count && !found; step++) {
		size_t next =
			(backwards ? row + view->row_count - step : row + step) % view->row_count;
		found = row_holds(view, next, text, &line);
		if (found)
			view->cursor = next;
	}
	VEC_FREE(&line.cells);
	VEC_FREE(&line.text);
	return found;
}
