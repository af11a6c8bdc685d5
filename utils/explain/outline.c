#include "utils/explain/outline.h"

/* The finest outline has the calls with one part in this many of the time. */
#define FINEST_PART 50

struct outliner {
	const struct call_node *nodes;
	uint64_t least_ns;
	outline rows;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct call_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(nodes[a].total_ns, nodes[b].total_ns) ?: COMPARE(b, a);
}

/* Appends them, the longest last. */
static void add_large_children(const struct outliner *self, uint32_t node, u32_vec *children)
{
	size_t first = children->count;
	for (node = self->nodes[node].first_child; node; node = self->nodes[node].next_sibling)
		if (self->nodes[node].total_ns >= self->least_ns)
			VEC_PUSH(children, node);
	if (children->count > first)
		qsort_r(children->items + first, children->count - first, sizeof(node),
			compare_nodes, (void *)self->nodes);
}

static void make_rows(struct outliner *self, uint32_t root)
{
	AUTO_VEC u32_vec pending = { 0 }, depths = { 0 };
	self->rows.count = 0;
	add_large_children(self, root, &pending);
	VEC_RESIZE(&depths, pending.count);
	while (pending.count) {
		uint32_t first = VEC_POP(&pending);
		struct outline_row row = { first, first, VEC_POP(&depths) };
		for (add_large_children(self, first, &pending);
		     pending.count == depths.count + 1 &&
		     self->nodes[VEC_LAST(&pending)].total_ns >=
			     self->nodes[first].total_ns / 4 * 3;
		     add_large_children(self, row.last, &pending))
			row.last = VEC_POP(&pending);
		while (depths.count < pending.count)
			VEC_PUSH(&depths, row.depth + 1);
		VEC_PUSH(&self->rows, row);
	}
}

outline outline_of(const struct call_tree *tree, uint32_t root, size_t limit)
{
	struct outliner outliner = { .nodes = tree->nodes.items };
	for (uint32_t top = outliner.nodes[root].first_child; top;
	     top = outliner.nodes[top].next_sibling)
		outliner.least_ns += outliner.nodes[top].total_ns / FINEST_PART;
	do {
		outliner.least_ns += outliner.least_ns / 32 + 1;
		make_rows(&outliner, root);
	} while (outliner.rows.count > limit);
	return outliner.rows;
}
