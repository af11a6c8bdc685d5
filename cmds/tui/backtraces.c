#include "cmds/tui/backtraces.h"

static uint32_t add_node(struct backtraces *self, uint32_t parent, struct backtrace_origin origin)
{
	uint32_t node = self->tree.nodes.count;
	VEC_PUSH(&self->tree.nodes, { .label = self->summary->tree->nodes.items[origin.frame].label,
				      .next_sibling = self->tree.nodes.items[parent].first_child,
				      .parent = parent });
	VEC_PUSH(&self->origins, origin);
	self->tree.nodes.items[parent].first_child = node;
	return node;
}

/* Adds up to `count` callers after `last`, the end of a chain. The program is not one. */
static void extend(struct backtraces *self, uint32_t last, uint32_t count)
{
	const struct call_node *nodes = self->summary->tree->nodes.items;
	for (struct backtrace_origin origin = self->origins.items[last]; count; count--) {
		/* A profile knows a call's caller, and no more. */
		if (!self->summary->has_paths && origin.frame != origin.call)
			return;
		origin.frame = nodes[origin.frame].parent;
		if (!nodes[origin.frame].parent)
			return;
		last = add_node(self, last, origin);
	}
}

struct backtraces *backtraces_new(const struct call_summary *summary, const u32_vec *calls)
{
	struct backtraces *self = NEW(struct backtraces);
	self->summary = summary;
	VEC_PUSH(&self->tree.nodes, { 0 });
	VEC_PUSH(&self->origins, { 0 });
	/* The caller, and one more to tell whether the caller has anything to unfold. */
	VEC_FOR_EACH (call, calls)
		extend(self, add_node(self, NO_NODE, (struct backtrace_origin){ *call, *call }), 2);
	return self;
}

void backtraces_free(struct backtraces *self)
{
	VEC_FREE(&self->tree.nodes);
	VEC_FREE(&self->origins);
	free(self);
}

static void complete_chain(struct backtraces *self, uint32_t node)
{
	while (self->tree.nodes.items[node].first_child)
		node = self->tree.nodes.items[node].first_child;
	extend(self, node, UINT32_MAX);
}

void backtraces_complete(struct backtraces *self, uint32_t node)
{
	if (node) {
		complete_chain(self, node);
		return;
	}
	for (node = call_tree_root(&self->tree); node;
	     node = self->tree.nodes.items[node].next_sibling)
		complete_chain(self, node);
}

struct call_figures backtraces_figures(const struct backtraces *self, uint32_t node)
{
	const struct labels *labels = &self->summary->labels;
	struct call_figures figures =
		call_node_figures(self->summary->tree, self->origins.items[node].call, labels);
	figures.label =
		call_node_label(self->summary->tree, self->origins.items[node].frame, labels);
	return figures;
}
