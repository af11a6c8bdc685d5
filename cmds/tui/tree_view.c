/* Call trees that fold: a session's whole tree, or one function's back-trace and callees. */
#include <inttypes.h>
#include <langinfo.h>

#include "cmds/tui/backtraces.h"
#include "cmds/tui/view.h"

struct section {
	const char *title; /* NULL if it is the only one; else its row stands for NO_NODE */
	const struct call_tree *tree;
	struct call_tree *own_tree;
	struct backtraces *backtraces; /* if the tree is theirs */
	uint32_t root; /* NO_NODE below a title */
	VEC(bool) is_folded; /* by node */
};

enum row_kind { ROW_NODE, ROW_SPACER, ROW_TITLE, ROW_BLANK, ROW_CAPTION };

struct row {
	uint32_t node; /* a spacer has the node below it */
	uint8_t section;
	uint8_t kind;
};

struct tree_view {
	struct view view;
	struct section sections[2];
	uint8_t section_count;
	char *caption; /* above titled sections */
	VEC(struct row) rows;
};

/* Two columns for a node that has siblings, and one to mark any other as folded. */
struct branches {
	const char *passing, *middle, *last, *middle_folded, *last_folded, *folded;
};

static const struct branches *branches(void)
{
	static const struct branches drawn = { "│ ", "├─", "└─", "├▶", "└▶", "▶" };
	static const struct branches plain = { "| ", "+-", "`-", "+>", "`>", ">" };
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
	if (section->is_folded.items[NO_NODE])
		return;
	struct call_walk at = section->root ? call_walk_from(section->tree, section->root) :
					      call_walk_below(section->tree, NO_NODE);
	while (at.node) {
		if (at.depth && nodes[nodes[at.node].parent].first_child != at.node)
			VEC_PUSH(&self->rows, { at.node, index, ROW_SPACER });
		VEC_PUSH(&self->rows, { at.node, index, ROW_NODE });
		if (section->is_folded.items[at.node])
			call_walk_skip(&at);
		else
			call_walk_next(&at);
	}
}

static bool is_same_row(struct row a, struct row b)
{
	return a.node == b.node && a.section == b.section && a.kind == b.kind;
}

static void move_to_row(struct tree_view *self, struct row wanted)
{
	VEC_FOR_EACH (row, &self->rows)
		if (is_same_row(*row, wanted))
			self->view.cursor = row - self->rows.items;
}

/* Lists the rows again. The cursor's node must not have been hidden. */
static void list_rows(struct tree_view *self)
{
	struct row current = self->rows.count ? self->rows.items[self->view.cursor] :
						(struct row){ .kind = ROW_CAPTION };
	self->rows.count = 0;
	if (self->caption)
		VEC_PUSH(&self->rows, { .kind = ROW_CAPTION });
	for (uint8_t section = 0; section < self->section_count; section++)
		list_section(self, section);
	self->view.row_count = self->rows.count;
	self->view.is_counted = false;
	move_to_row(self, current);
}

static void describe_heading(const struct view *view, struct line *line)
{
	append_headings(*view->fields, &line->cells);
	VEC_APPEND_TEXT(&line->cells, *view->fields ? " : FUNCTION" : "tracer graph TUI");
}

static bool has_siblings(const struct section *section, uint32_t node)
{
	const struct call_node *nodes = section->tree->nodes.items;
	return node != section->root && nodes[nodes[nodes[node].parent].first_child].next_sibling;
}

static void describe_indent(const struct section *section, uint32_t node, byte_vec *text)
{
	const struct call_node *nodes = section->tree->nodes.items;
	AUTO_VEC u32_vec forks = { 0 };
	for (uint32_t above = nodes[node].parent; above; above = nodes[above].parent)
		if (has_siblings(section, above))
			VEC_PUSH(&forks, above);
	const char *passing = branches()->passing;
	VEC_APPEND_TEXT(text, " ");
	while (forks.count) {
		VEC_APPEND_TEXT(text, " ");
		VEC_APPEND_TEXT(text, nodes[VEC_POP(&forks)].next_sibling ? passing : "  ");
	}
}

static size_t depth_at(const struct view *view, size_t index)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	const struct section *section = &self->sections[row.section];
	size_t depth = 0;
	for (uint32_t node = row.node; node; node = section->tree->nodes.items[node].parent)
		depth += has_siblings(section, node);
	return depth;
}

/* `text` holds the indent, which ends in a space. */
static void describe_node(const struct section *section, uint32_t node,
			  const struct call_figures *figures, byte_vec *text)
{
	const struct branches *style = branches();
	bool is_folded = section->is_folded.items[node];
	if (has_siblings(section, node)) {
		VEC_APPEND_TEXT(text, " ");
		if (section->tree->nodes.items[node].next_sibling)
			VEC_APPEND_TEXT(text, is_folded ? style->middle_folded : style->middle);
		else
			VEC_APPEND_TEXT(text, is_folded ? style->last_folded : style->last);
	} else if (is_folded) {
		text->count--;
		VEC_APPEND_TEXT(text, style->folded);
	}
	AUTO_FREE char *name =
		format_string("(%" PRIu64 ") %s", figures->calls, figures->label->name);
	VEC_APPEND_TEXT(text, name);
}

static struct call_figures figures_of(const struct section *section, uint32_t node,
				      const struct labels *labels)
{
	return section->backtraces ? backtraces_figures(section->backtraces, node) :
				     call_node_figures(section->tree, node, labels);
}

static bool is_filler(const struct view *view, size_t row)
{
	enum row_kind kind = ((const struct tree_view *)view)->rows.items[row].kind;
	return kind == ROW_SPACER || kind == ROW_BLANK;
}

static void describe_row(const struct view *view, size_t index, struct line *line)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	const struct section *section = &self->sections[row.section];
	if (row.node)
		describe_indent(section, row.node, &line->text);
	if (row.kind == ROW_NODE) {
		struct call_figures figures = figures_of(section, row.node, view->labels);
		append_cells(*view->fields, &figures, &line->cells);
		describe_node(section, row.node, &figures, &line->text);
	} else {
		append_cells(*view->fields, NULL, &line->cells);
	}
	/* ADDRESS is the last column, and is blank only between the rows. */
	if (*view->fields & FIELD_BIT(CALL_FIELD_ADDRESS) && !is_filler(view, index) &&
	    VEC_LAST(&line->cells) == ' ')
		VEC_LAST(&line->cells) = '0';
	VEC_APPEND_TEXT(&line->cells, *view->fields ? " :" : "");

	if (row.kind == ROW_SPACER) {
		VEC_APPEND_TEXT(&line->text, " ");
		VEC_APPEND_TEXT(&line->text, branches()->passing);
	} else if (row.kind == ROW_TITLE || row.kind == ROW_CAPTION) {
		VEC_APPEND_TEXT(&line->text,
				row.kind == ROW_TITLE ? section->title : self->caption);
	}
}

static const struct label *variant_at(const struct view *view, size_t index)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	return figures_of(&self->sections[row.section], row.node, view->labels).label;
}

static uint32_t label_at(const struct view *view, size_t index)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	return row.kind == ROW_NODE ?
		       self->sections[row.section].tree->nodes.items[row.node].label :
		       NO_INDEX;
}

/* Makes all the nodes below `node` exist. */
static void complete(struct section *section, uint32_t node)
{
	if (section->backtraces)
		backtraces_complete(section->backtraces, node);
	VEC_RESIZE(&section->is_folded, section->tree->nodes.count);
}

static void uncover(struct view *view, const char *text)
{
	struct tree_view *self = (struct tree_view *)view;
	AUTO_FREE bool *matches = NEW_ARRAY(bool, view->labels->all.count);
	for (uint32_t label = 0; label < view->labels->all.count; label++)
		matches[label] = strstr(labels_name(view->labels, label), text);
	for (uint8_t index = 0; index < self->section_count; index++) {
		struct section *section = &self->sections[index];
		complete(section, NO_NODE);
		const struct call_node *nodes = section->tree->nodes.items;
		AUTO_FREE bool *leads_to_match = NEW_ARRAY(bool, section->tree->nodes.count);
		for (uint32_t node = section->tree->nodes.count - 1; node; node--) {
			section->is_folded.items[node] &= !leads_to_match[node];
			leads_to_match[nodes[node].parent] |=
				leads_to_match[node] || matches[nodes[node].label];
		}
		section->is_folded.items[NO_NODE] &= !leads_to_match[NO_NODE];
	}
	list_rows(self);
}

/* Folds or unfolds the children of `top`, or all below it. */
static void fold_below(struct section *section, uint32_t top, bool fold, bool all)
{
	section->is_folded.items[top] = false;
	for (struct call_walk at = call_walk_below(section->tree, top); at.node;
	     all ? call_walk_next(&at) : call_walk_skip(&at))
		section->is_folded.items[at.node] = fold && at.nodes[at.node].first_child;
}

/* The same for any row. The titles are the children of the caption. */
static void fold_below_row(struct tree_view *self, struct row row, bool fold, bool all)
{
	for (uint8_t index = 0; index < self->section_count; index++) {
		struct section *section = &self->sections[index];
		if (row.kind != ROW_CAPTION && index != row.section)
			continue;
		if (row.node || all)
			complete(section, row.node);
		if (row.kind != ROW_CAPTION || all)
			fold_below(section, row.node, fold, all);
		if (row.kind == ROW_CAPTION)
			section->is_folded.items[NO_NODE] = fold;
	}
}

static void set_folded(struct tree_view *self, struct row row, bool fold)
{
	struct section *section = &self->sections[row.section];
	if (row.node)
		complete(section, row.node);
	if (row.kind == ROW_TITLE || row.node != section->root)
		section->is_folded.items[row.node] =
			fold && section->tree->nodes.items[row.node].first_child;
}

/* These three give the row itself if it has no such relative. */

static struct row sibling_of(const struct tree_view *self, struct row row, bool backwards)
{
	const struct section *section = &self->sections[row.section];
	const struct call_node *nodes = section->tree->nodes.items;
	if (row.kind == ROW_TITLE)
		row.section = backwards ? 0 : self->section_count - 1;
	if (row.kind != ROW_NODE || row.node == section->root)
		return row;
	uint32_t sibling = backwards ? nodes[nodes[row.node].parent].first_child :
				       nodes[row.node].next_sibling;
	while (backwards && sibling && nodes[sibling].next_sibling != row.node)
		sibling = nodes[sibling].next_sibling;
	row.node = sibling ?: row.node;
	return row;
}

static struct row parent_of(const struct tree_view *self, struct row row)
{
	const struct section *section = &self->sections[row.section];
	if (row.kind != ROW_NODE)
		return (struct row){ .kind = ROW_CAPTION };
	if (row.node == section->root)
		return row;
	uint32_t parent = section->tree->nodes.items[row.node].parent;
	return (struct row){ parent, row.section, parent ? ROW_NODE : ROW_TITLE };
}

static struct row longest_child_of(struct tree_view *self, struct row row)
{
	struct section *section = &self->sections[row.section];
	if (row.node)
		complete(section, row.node);
	const struct call_node *nodes = section->tree->nodes.items;
	const struct labels *labels = self->view.labels;
	uint32_t longest = row.kind == ROW_CAPTION ? NO_NODE : nodes[row.node].first_child;
	for (uint32_t child = longest; child; child = nodes[child].next_sibling)
		if (figures_of(section, child, labels).total_ns >
		    figures_of(section, longest, labels).total_ns)
			longest = child;
	return longest ? (struct row){ longest, row.section, ROW_NODE } : row;
}

static void press(struct view *view, int key)
{
	struct tree_view *self = (struct tree_view *)view;
	struct row row = self->rows.items[view->cursor], target = row;
	if (key == 'n' || key == 'p')
		target = sibling_of(self, row, key == 'p');
	else if (key == 'u')
		target = parent_of(self, row);
	else if (key == 'l')
		target = longest_child_of(self, row);

	if (key == '\n') {
		set_folded(self, row, !self->sections[row.section].is_folded.items[row.node]);
	} else if (key == 'c' || key == 'C' || key == 'e' || key == 'E') {
		fold_below_row(self, row, key == 'c' || key == 'C', key == 'C' || key == 'E');
	} else if (is_same_row(target, row)) {
		return;
	} else if (key == 'l') {
		fold_below_row(self, row, true, false);
		set_folded(self, target, false);
	} else {
		set_folded(self, row, true);
		fold_below_row(self, target, true, false);
	}
	list_rows(self);
	move_to_row(self, target);
}

static void release(struct view *view)
{
	struct tree_view *self = (struct tree_view *)view;
	for (uint8_t index = 0; index < self->section_count; index++) {
		VEC_FREE(&self->sections[index].is_folded);
		if (self->sections[index].backtraces)
			backtraces_free(self->sections[index].backtraces);
		if (self->sections[index].own_tree)
			call_tree_free(self->sections[index].own_tree);
	}
	free(self->caption);
	VEC_FREE(&self->rows);
}

static struct tree_view *empty_view(const struct labels *labels, uint64_t *fields)
{
	static const struct view_kind kind = { describe_heading,
					       describe_row,
					       label_at,
					       is_filler,
					       uncover,
					       press,
					       .variant_at = variant_at,
					       .depth_at = depth_at,
					       .release = release };
	struct tree_view *self = NEW(struct tree_view);
	self->view = (struct view){ .kind = &kind, .name = "graph", .labels = labels };
	self->view.fields = fields;
	self->view.usual_fields = GRAPH_USUAL_FIELDS;
	return self;
}

static struct section *add_section(struct tree_view *self, struct section section)
{
	VEC_RESIZE(&section.is_folded, section.tree->nodes.count);
	self->sections[self->section_count] = section;
	return &self->sections[self->section_count++];
}

struct view *tree_view_new(const struct call_summary *summary, uint32_t root, uint64_t *fields)
{
	struct tree_view *self = empty_view(&summary->labels, fields);
	add_section(self, (struct section){ .tree = summary->tree, .root = root });
	list_rows(self);
	return &self->view;
}

struct view *function_view_new(const struct call_summary *summary, uint32_t root, uint32_t label,
			       uint64_t *fields)
{
	AUTO_VEC u32_vec calls = { 0 };
	call_summary_find_calls(summary, root, label, &calls);
	if (!calls.count)
		return NULL;
	struct backtraces *backtraces = backtraces_new(summary, &calls);
	struct call_tree *callees = call_summary_callees(summary, &calls);
	struct tree_view *self = empty_view(&summary->labels, fields);
	self->caption = format_string("=== Function Call Graph for '%s' ===",
				      labels_name(&summary->labels, label));
	struct section *chains =
		add_section(self, (struct section){ .title = "========== Back-trace ==========",
						    .tree = &backtraces->tree,
						    .backtraces = backtraces });
	for (struct call_walk at = call_walk_below(chains->tree, NO_NODE); at.node;
	     call_walk_skip(&at))
		fold_below(chains, at.node, true, false);
	add_section(self, (struct section){ .title = "========== Call Graph ==========",
					    .tree = callees,
					    .own_tree = callees });
	list_rows(self);
	return &self->view;
}
