/* Lines of plain text: the trace's run info, the list of sessions, the keys. */
#include "cmds/tui/view.h"

struct text_view {
	struct view view;
	const char *heading;
	char *text;
	string_vec lines;
};

static void describe_heading(const struct view *view, struct line *line)
{
	VEC_APPEND_TEXT(&line->cells, ((const struct text_view *)view)->heading);
}

static void describe_row(const struct view *view, size_t row, struct line *line)
{
	VEC_APPEND_TEXT(&line->text, ((const struct text_view *)view)->lines.items[row]);
}

static void release(struct view *view)
{
	struct text_view *self = (struct text_view *)view;
	free(self->text);
	VEC_FREE(&self->lines);
}

struct view *text_view_new(const char *name, const char *heading, char *text)
{
	static const struct view_kind kind = { describe_heading, describe_row, .release = release };
	struct text_view *self = NEW(struct text_view);
	self->heading = heading;
	self->text = text;
	while (text && *text)
		VEC_PUSH(&self->lines, strsep(&text, "\n"));
	self->view = (struct view){ .kind = &kind, .name = name, .row_count = self->lines.count };
	return &self->view;
}
