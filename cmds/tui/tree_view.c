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

static void move_to_row(struct tree_view *self, struct row wanted)
{
	VEC_FOR_EACH (row, &self->rows)
		if (row->node == wanted.node && row->section == wanted.section &&
		    row->kind == wanted.kind)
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
	move_to_row(self, current);
}

static void describe_heading(const struct view *view, struct line *line)
{
	append_headings(*view->fields, &line->cells);
	append_text(&line->cells, *view->fields ? " : FUNCTION" : "tracer graph TUI");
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
	append_text(text, " ");
	while (forks.count) {
		append_text(text, " ");
		append_text(text, nodes[VEC_POP(&forks)].next_sibling ? passing : "  ");
	}
}

/* `text` holds the indent, which ends in a space. */
static void describe_node(const struct section *section, uint32_t node,
			  const struct call_figures *figures, byte_vec *text)
{
	const struct branches *style = branches();
	bool is_folded = section->is_folded.items[node];
	if (has_siblings(section, node)) {
		append_text(text, " ");
		if (section->tree->nodes.items[node].next_sibling)
			append_text(text, is_folded ? style->middle_folded : style->middle);
		else
			append_text(text, is_folded ? style->last_folded : style->last);
	} else if (is_folded) {
		text->count--;
		append_text(text, style->folded);
	}
	AUTO_FREE char *name =
		format_string("(%" PRIu64 ") %s", figures->calls, figures->label->name);
	append_text(text, name);
}

static void describe_row(const struct view *view, size_t index, struct line *line)
{
	const struct tree_view *self = (const struct tree_view *)view;
	struct row row = self->rows.items[index];
	const struct section *section = &self->sections[row.section];
	if (row.node)
		describe_indent(section, row.node, &line->text);
	if (row.kind == ROW_NODE) {
		struct call_figures figures =
			section->backtraces ?
				backtraces_figures(section->backtraces, row.node) :
				call_node_figures(section->tree, row.node, view->labels);
		append_cells(*view->fields, &figures, &line->cells);
		describe_node(section, row.node, &figures, &line->text);
	} else {
		append_cells(*view->fields, NULL, &line->cells);
	}
	append_text(&line->cells, *view->fields ? " :" : "");

	if (row.kind == ROW_SPACER) {
		append_text(&line->text, " ");
		append_text(&line->text, branches()->passing);
	} else if (row.kind == ROW_TITLE || row.kind == ROW_CAPTION) {
		append_text(&line->text, row.kind == ROW_TITLE ? section->title : self->caption);
	}
}

static bool is_filler(const struct view *view, size_t row)
{
	enum row_kind kind = ((const struct tree_view *)view)->rows.items[row].kind;
	return kind == ROW_SPACER || kind == ROW_BLANK;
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
	if (row.node || key == 'E')
		complete(section, row.node);
	const struct call_node *nodes = section->tree->nodes.items;
	uint32_t target = NO_NODE;
	switch (key) {
	case '\n':
		if (row.node != section->root && nodes[row.node].first_child)
			section->is_folded.items[row.node] ^= true;
		break;
	case 'c':
	case 'C':
	case 'e':
	case 'E':
		fold_below(section, row.node, key == 'c' || key == 'C', key == 'C' || key == 'E');
		break;
	case 'n':
	case 'p':
		target = key == 'n' ? nodes[row.node].next_sibling :
				      previous_sibling(nodes, row.node);
		if (target && has_siblings(section, row.node)) {
			section->is_folded.items[row.node] = nodes[row.node].first_child;
			section->is_folded.items[target] = false;
		}
		break;
	case 'u':
		target = nodes[row.node].parent;
		if (target)
			fold_below(section, target, true, false);
		break;
	case 'l':
		target = longest_child(nodes, row.node);
		section->is_folded.items[row.node] = section->is_folded.items[target] = false;
		break;
	default:
		return;
	}
	if (target)
		complete(section, target);
	list_rows(self);
	move_to_row(self, (struct row){ target, row.section, ROW_NODE });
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
	static const struct view_kind kind = { describe_heading, describe_row, label_at, is_filler,
					       uncover,		 press,	       release };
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
