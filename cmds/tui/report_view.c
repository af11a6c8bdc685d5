/* The functions of all sessions, in columns to sort by. */
#include "cmds/tui/view.h"

struct report_view {
	struct view view;
	struct call_figures *figures; /* by label */
	struct call_extremes *extremes; /* likewise */
	u32_vec rows; /* labels */
	u32_vec sort_keys;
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

/* A star marks the column sorted by. */
static void describe_heading(const struct view *view, struct line *line)
{
	unsigned sort_key = ((const struct report_view *)view)->sort_keys.items[0];
	for (size_t at = 0; at <= CALL_FIELD_COUNT; at++) {
		unsigned field = at < CALL_FIELD_COUNT ? column_order[at] : SORT_BY_NAME;
		size_t start = line->cells.count;
		if (field == SORT_BY_NAME)
			append_text(&line->cells, "  FUNCTION");
		else
			append_headings(*view->fields & FIELD_BIT(field), &line->cells);
		if (field == sort_key && start < line->cells.count) {
			while (line->cells.items[start + 1] == ' ')
				start++;
			line->cells.items[start] = '*';
		}
	}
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
	append_text(&line->cells, "  ");
	append_text(&line->text, labels_name(view->labels, label));
}

static void press(struct view *view, int key)
{
	struct report_view *self = (struct report_view *)view;
	if (key != 's' || !*view->fields)
		return;
	uint32_t *sort_key = &self->sort_keys.items[0];
	size_t at = 0;
	while (at + 1 < CALL_FIELD_COUNT && column_order[at] != *sort_key)
		at++;
	do
		*sort_key = column_order[++at % CALL_FIELD_COUNT];
	while (!(*view->fields & FIELD_BIT(*sort_key)));
	sort_rows(self);
	view_move(view, 0);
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
			call_extremes_merge(&self->extremes[label], &tree->extremes.items[node]);
	}
}

struct view *report_view_new(struct call_summary *summary, uint64_t *fields,
			     const u32_vec *sort_keys)
{
	static const struct view_kind kind = { describe_heading, describe_row, label_at,
					       .press = press, .release = release };
	const struct labels *labels = &summary->labels;
	struct report_view *self = NEW(struct report_view);
	gather_figures(self, summary);
	for (uint32_t label = 0; label < labels->all.count; label++)
		if (!labels->all.items[label].is_root)
			VEC_PUSH(&self->rows, label);
	VEC_APPEND(&self->sort_keys, sort_keys->items, sort_keys->count);
	VEC_PUSH(&self->sort_keys, CALL_FIELD_TOTAL);
	self->view = (struct view){
		.kind = &kind, .name = "report", .labels = labels, .row_count = self->rows.count
	};
	self->view.fields = fields;
	self->view.usual_fields = REPORT_USUAL_FIELDS;
	sort_rows(self);
	return &self->view;
}
