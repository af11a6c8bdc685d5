/* Call trees that fold: a session's whole tree, or one function's back-trace and callees. */
#include <inttypes.h>
#include <langinfo.h>

#include "cmds/tui/view.h"

struct section {
	const char *title; /* NULL if it is the only one */
	const struct call_tree *tree;
	struct call_tree *own_tree;
	uint32_t root;
	bool *is_folded; /* by node */
};

enum row_kind { ROW_NODE, ROW_SPACER, ROW_TITLE, ROW_BLANK };

struct row {
	uint32_t node; /* a spacer has the node below it */
	uint8_t section;
	uint8_t kind;
};

struct tree_view {
	struct view view;
	struct section sections[2];
	uint8_t section_count;
	VEC(struct row) rows;
};

/* Each is two columns, for a node that has siblings. */
struct branches {
	const char *passing, *middle, *last, *middle_folded, *last_folded, *folded;
};

static const struct branches *branches(void)
{
	static const struct branches drawn = { "│ ", "├─", "└─", "├▶", "└▶", " ▶" };
	static const struct branches plain = { "| ", "+-", "`-", "+>", "`>", " >" };
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? &drawn : &plain;
}

static void list_section(struct tree_view *self, uint8_t index)
{
	const struct section *section = &self->sections[index];
	const struct call_node *nodes = section->tree->nodes.items;
	if (index)
		VEC_PUSH(&self->rows, { .kind = ROW_BLANK });
	if (section->title)
		VEC_PUSH(&self->rows, { .section = index, .kind = ROW_TITLE });
	for (struct call_walk at = call_walk_from(section->tree, section->root); at.node;) {
		if (at.depth && nodes[nodes[at.node].parent].first_child != at.node)
			VEC_PUSH(&self->rows, { at.node, index, ROW_SPACER });
		VEC_PUSH(&self->rows, { at.node, index, ROW_NODE });
		if (section->is_folded[at.node])
			call_walk_skip(&at);
		else
			call_walk_next(&at);
	}
}

static void move_to_node(struct tree_view *self, uint8_t section, uint32_t node)
{
	VEC_FOR_EACH (row, &self->rows)
		if (row->node == node && row->section == section && row->kind == ROW_NODE)
			self->view.cursor = row - self->rows.items;
}

/* Lists the rows again. The cursor's node must not have been hidden. */
static void list_rows(struct tree_view *self)
{
	struct row current = self->rows.count ? self->rows.items[self->view.cursor] :
						(struct row){ .node = self->sections[0].root };
	self->rows.count = 0;
	for (uint8_t section = 0; section < self->section_count; section++)
		list_section(self, section);
	self->view.row_count = self->rows.count;
	move_to_node(self, current.section, current.node);
}

static void describe_heading(const struct view *view, struct line *line)
{
	append_headings(*view->fields, &line->cells);
	append_text(&line->cells, *view->fields ? " : FUNCTION" : "FUNCTION");
}

static bool has_siblings(const struct call_node *nodes, uint32_t node)
{
	uint32_t parent = nodes[node].parent;
	return parent && nodes[nodes[parent].first_child].next_sibling;
}

static void describe_indent(const struct call_node *nodes, uint32_t node, byte_vec *text)
{
	AUTO_VEC u32_vec forks = { 0 };
	for (uint32_t above = nodes[node].parent; above; above = nodes[above].parent)
		if (has_siblings(nodes, above))
			VEC_PUSH(&forks, above);
	const char *passing = branches()->passing;
	while (forks.count) {
		append_text(text, " ");
		append_text(text, nodes[VEC_POP(&forks)].next_sibling ? passing : "  ");
	}
}

static void describe_node(const struct view *view, const struct section *section, uint32_t node,
			  byte_vec *text)
{
	const struct branches *style = branches();
	const struct call_node *nodes = section->tree->nodes.items;
	bool is_folded = section->is_folded[node];
	if (has_siblings(nodes, node)) {
		append_text(text, " ");
		if (nodes[node].next_sibling)
			append_text(text, is_folded ? style->middle_folded : style->middle);
		else
			append_text(text, is_folded ? style->last_folded : style->last);
	}
	AUTO_FREE char *caption = format_string("(%" PRIu64 ") %s", nodes[node].calls,
						labels_name(view->labels, nodes[node].label));
	append_text(text, caption);
	if (is_folded && !has_siblings(nodes, node))
		append_text(text, style->folded);
}

static void describe_row(const struct view *view, size_t index, struct line *line)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	const struct section *section = &self->sections[row.section];
	if (row.kind == ROW_NODE) {
		struct call_figures figures =
			call_node_figures(section->tree, row.node, view->labels);
		append_cells(*view->fields, &figures, &line->cells);
	} else {
		append_cells(*view->fields, NULL, &line->cells);
	}
	append_text(&line->cells, *view->fields ? " : " : "");

	describe_indent(section->tree->nodes.items, row.node, &line->text);
	if (row.kind == ROW_NODE) {
		describe_node(view, section, row.node, &line->text);
	} else if (row.kind == ROW_SPACER) {
		append_text(&line->text, " ");
		append_text(&line->text, branches()->passing);
	} else if (row.kind == ROW_TITLE) {
		append_text(&line->text, section->title);
	}
}

static bool is_filler(const struct view *view, size_t row)
{
	return ((const struct tree_view *)view)->rows.items[row].kind != ROW_NODE;
}

static uint32_t label_at(const struct view *view, size_t index)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	return row.kind == ROW_NODE ?
		       self->sections[row.section].tree->nodes.items[row.node].label :
		       NO_INDEX;
}

static void uncover(struct view *view, const char *text)
{
	struct tree_view *self = (struct tree_view *)view;
	AUTO_FREE bool *matches = NEW_ARRAY(bool, view->labels->all.count);
	for (uint32_t label = 0; label < view->labels->all.count; label++)
		matches[label] = strstr(labels_name(view->labels, label), text);
	for (uint8_t index = 0; index < self->section_count; index++) {
		struct section *section = &self->sections[index];
		const struct call_node *nodes = section->tree->nodes.items;
		AUTO_FREE bool *leads_to_match = NEW_ARRAY(bool, section->tree->nodes.count);
		for (uint32_t node = section->tree->nodes.count - 1; node; node--) {
			section->is_folded[node] &= !leads_to_match[node];
			leads_to_match[nodes[node].parent] |=
				leads_to_match[node] || matches[nodes[node].label];
		}
	}
	list_rows(self);
}

/* Folds or unfolds the children of `top`, or all below it. */
static void fold_below(struct section *section, uint32_t top, bool fold, bool all)
{
	section->is_folded[top] = false;
	for (struct call_walk at = call_walk_below(section->tree, top); at.node;
	     all ? call_walk_next(&at) : call_walk_skip(&at))
		section->is_folded[at.node] = fold && at.nodes[at.node].first_child;
}

static uint32_t previous_sibling(const struct call_node *nodes, uint32_t node)
{
	uint32_t sibling = nodes[nodes[node].parent].first_child;
	while (sibling && nodes[sibling].next_sibling != node)
		sibling = nodes[sibling].next_sibling;
	return sibling;
}

static uint32_t longest_child(const struct call_node *nodes, uint32_t node)
{
	uint32_t longest = nodes[node].first_child;
	for (uint32_t child = longest; child; child = nodes[child].next_sibling)
		if (nodes[child].total_ns > nodes[longest].total_ns)
			longest = child;
	return longest;
}

static void press(struct view *view, int key)
{
	struct tree_view *self = (struct tree_view *)view;
	struct row row = self->rows.items[view->cursor];
	struct section *section = &self->sections[row.section];
	const struct call_node *nodes = section->tree->nodes.items;
	uint32_t target = NO_NODE;
	switch (key) {
	case '\n':
		section->is_folded[row.node] ^= nodes[row.node].first_child != NO_NODE;
		break;
	case 'c':
	case 'C':
	case 'e':
	case 'E':
		fold_below(section, row.node, key == 'c' || key == 'C', key == 'C' || key == 'E');
		break;
	case 'n':
		target = nodes[row.node].next_sibling;
		break;
	case 'p':
		target = previous_sibling(nodes, row.node);
		break;
	case 'u':
		target = nodes[row.node].parent;
		break;
	case 'l':
		section->is_folded[row.node] = false;
		target = longest_child(nodes, row.node);
		break;
	default:
		return;
	}
	list_rows(self);
	move_to_node(self, row.section, target);
}

static void release(struct view *view)
{
	struct tree_view *self = (struct tree_view *)view;
	for (uint8_t index = 0; index < self->section_count; index++) {
		free(self->sections[index].is_folded);
		if (self->sections[index].own_tree)
			call_tree_free(self->sections[index].own_tree);
	}
	VEC_FREE(&self->rows);
}

static struct view *view_of_sections(const struct section *sections, uint8_t count,
				     const struct labels *labels, uint64_t *fields)
{
	static const struct view_kind kind = { describe_heading, describe_row, label_at, is_filler,
					       uncover,		 press,	       release };
	struct tree_view *self = NEW(struct tree_view);
	self->view = (struct view){ .kind = &kind, .name = "graph", .labels = labels };
	self->view.fields = fields;
	for (uint8_t index = 0; index < count; index++) {
		self->sections[index] = sections[index];
		self->sections[index].is_folded =
			NEW_ARRAY(bool, sections[index].tree->nodes.count);
	}
	self->section_count = count;
	list_rows(self);
	return &self->view;
}

struct view *tree_view_new(const struct call_summary *summary, uint32_t root, uint64_t *fields)
{
	struct section whole = { .tree = summary->tree, .root = root };
	return view_of_sections(&whole, 1, &summary->labels, fields);
}

struct view *function_view_new(const struct call_summary *summary, uint32_t root, uint32_t label,
			       uint64_t *fields)
{
	AUTO_VEC u32_vec calls = { 0 };
	call_summary_find_calls(summary, root, label, &calls);
	if (!calls.count)
		return NULL;
	struct call_tree *callers = call_summary_callers(summary, &calls);
	struct call_tree *callees = call_summary_callees(summary, &calls);
	const struct section sections[] = {
		{ "========== Back-trace ==========", callers, callers, call_tree_root(callers),
		  NULL },
		{ "========== Call Graph ==========", callees, callees, call_tree_root(callees),
		  NULL },
	};
	return view_of_sections(sections, COUNT_OF(sections), &summary->labels, fields);
}
