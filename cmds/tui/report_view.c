/* The functions of all sessions, in columns to sort by. */
#include "cmds/tui/view.h"

struct report_view {
	struct view view;
	struct call_figures *figures; /* by label */
	struct call_extremes *extremes; /* likewise */
	u32_vec rows; /* labels */
	u32_vec sort_keys;
	size_t starred; /* counts the shown columns: the one sorted by, or else the first */
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct report_view *self = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	VEC_FOR_EACH (key, &self->sort_keys) {
		if (*key == SORT_BY_NAME)
			break;
		int order = COMPARE(call_field_value(*key, &self->figures[b]),
				    call_field_value(*key, &self->figures[a]));
		if (order)
			return order;
	}
	return strcmp(labels_name(self->view.labels, a), labels_name(self->view.labels, b));
}

static void sort_rows(struct report_view *self)
{
	if (self->rows.count)
		qsort_r(self->rows.items, self->rows.count, sizeof(uint32_t), compare_rows, self);
}

/* The field in that column. After the last comes SORT_BY_NAME. */
static uint32_t shown_column(uint64_t fields, size_t column)
{
	for (size_t at = 0; at < CALL_FIELD_COUNT; at++)
		if (fields & FIELD_BIT(column_order[at]) && !column--)
			return column_order[at];
	return SORT_BY_NAME;
}

static void describe_heading(const struct view *view, struct line *line)
{
	if (!*view->fields) {
		VEC_APPEND_TEXT(&line->cells, "tracer report TUI");
		return;
	}
	uint32_t starred = shown_column(*view->fields, ((const struct report_view *)view)->starred);
	for (size_t at = 0; at < CALL_FIELD_COUNT; at++) {
		size_t start = line->cells.count;
		append_headings(*view->fields & FIELD_BIT(column_order[at]), &line->cells);
		if (column_order[at] == starred) {
			while (line->cells.items[start + 1] == ' ')
				start++;
			line->cells.items[start] = '*';
		}
	}
	VEC_APPEND_TEXT(&line->cells, "  FUNCTION");
}

static uint32_t label_at(const struct view *view, size_t row)
{
	return ((const struct report_view *)view)->rows.items[row];
}

static void describe_row(const struct view *view, size_t row, struct line *line)
{
	uint32_t label = label_at(view, row);
	append_cells(*view->fields, &((const struct report_view *)view)->figures[label],
		     &line->cells);
	VEC_APPEND_TEXT(&line->cells, "  ");
	VEC_APPEND_TEXT(&line->text, labels_name(view->labels, label));
}

static void sort_by_star(struct view *view)
{
	struct report_view *self = (struct report_view *)view;
	if (shown_column(*view->fields, self->starred) == SORT_BY_NAME)
		self->starred = 0;
	self->sort_keys.count = 0;
	VEC_PUSH(&self->sort_keys, shown_column(*view->fields, self->starred));
	sort_rows(self);
	view_move(view, 0);
}

static void press(struct view *view, int key)
{
	if (key != 's' || !*view->fields)
		return;
	((struct report_view *)view)->starred++;
	sort_by_star(view);
}

static void release(struct view *view)
{
	struct report_view *self = (struct report_view *)view;
	free(self->figures);
	free(self->extremes);
	VEC_FREE(&self->rows);
	VEC_FREE(&self->sort_keys);
}

static void gather_figures(struct report_view *self, struct call_summary *summary)
{
	const struct call_tree *tree = summary->tree;
	const struct call_totals *totals = call_summary_graph(summary)->functions.items;
	size_t count = summary->labels.all.count;
	self->figures = NEW_ARRAY(struct call_figures, count);
	self->extremes = NEW_ARRAY(struct call_extremes, count);
	for (size_t label = 0; label < count; label++) {
		self->extremes[label] = NO_EXTREMES;
		self->figures[label] =
			(struct call_figures){ .label = &summary->labels.all.items[label],
					       .calls = totals[label].calls,
					       .total_ns = totals[label].total_ns,
					       .self_ns = totals[label].self_ns,
					       .extremes = &self->extremes[label] };
	}
	for (size_t node = 1; node < tree->nodes.count; node++) {
		uint32_t label = tree->nodes.items[node].label;
		self->figures[label].nested_ns += tree->nodes.items[node].total_ns;
		if (tree->details & DETAIL_EXTREMES)
			call_extremes_merge(&self->extremes[label], tree->extremes.items[node]);
	}
}

struct view *report_view_new(struct call_summary *summary, uint64_t *fields,
			     const u32_vec *sort_keys)
{
	static const struct view_kind kind = {
		describe_heading,	 describe_row,	    label_at, .press = press,
		.refresh = sort_by_star, .release = release
	};
	const struct labels *labels = &summary->labels;
	struct report_view *self = NEW(struct report_view);
	gather_figures(self, summary);
	for (uint32_t label = 0; label < labels->all.count; label++)
		if (!labels->all.items[label].is_root)
			VEC_PUSH(&self->rows, label);
	VEC_APPEND(&self->sort_keys, sort_keys->items, sort_keys->count);
	if (!sort_keys->count)
		VEC_PUSH(&self->sort_keys, shown_column(*fields, 0));
	for (size_t column = 0; shown_column(*fields, column) != SORT_BY_NAME; column++)
		if (shown_column(*fields, column) == self->sort_keys.items[0])
			self->starred = column;
	self->view = (struct view){
		.kind = &kind, .name = "report", .labels = labels, .row_count = self->rows.count
	};
	self->view.fields = fields;
	self->view.usual_fields = REPORT_USUAL_FIELDS;
	sort_rows(self);
	return &self->view;
}
