#include "utils/profile/tree/reshape.h"

/* Adds the figures of a node of `from` to a child of `parent`, and returns that child. */
static uint32_t merge_node(struct call_tree *into, uint32_t parent, const struct call_tree *from,
			   uint32_t node)
{
	uint32_t child = call_tree_child(into, parent, from->nodes.items[node].label);
	into->nodes.items[child].calls += from->nodes.items[node].calls;
	into->nodes.items[child].total_ns += from->nodes.items[node].total_ns;
	into->first_ns.items[child] = MIN(into->first_ns.items[child], call_tree_rank(from, node));
	if (into->details & DETAIL_SELF)
		into->self_ns.items[child] += from->self_ns.items[node];
	if (into->details & DETAIL_EXTREMES)
		call_extremes_merge(&into->extremes.items[child], from->extremes.items[node]);
	if (into->details & DETAIL_VARIANT && !into->variants.items[child])
		into->variants.items[child] = from->variants.items[node];
	return child;
}

struct call_tree *call_tree_overlay(const struct call_tree *tree, const u32_vec *tops)
{
	struct call_tree *overlay = call_tree_new(tree->details | DETAIL_FIRST);
	AUTO_VEC u32_vec path = { 0 }; /* in the overlay */
	VEC_PUSH(&path, NO_NODE);
	VEC_FOR_EACH (top, tops) {
		for (struct call_walk at = call_walk_from(tree, *top); at.node;
		     call_walk_next(&at)) {
			path.count = 1 + at.depth;
			VEC_PUSH(&path, merge_node(overlay, VEC_LAST(&path), tree, at.node));
		}
	}
	call_tree_finish(overlay);
	return overlay;
}

/* The walk is of all trees, so it counts the root as a level. */
static bool is_deep(const struct call_walk *at)
{
	return at->depth - 1 > CALL_TREE_FOLD_DEPTH;
}

struct call_tree *call_tree_fold_recursion(const struct call_tree *tree, size_t label_count)
{
	struct call_walk at = call_walk_below(tree, NO_NODE);
	while (at.node && !is_deep(&at))
		call_walk_next(&at);
	if (!at.node)
		return NULL;

	struct step {
		uint32_t label;
		uint32_t anchor; /* the node of the folded tree that takes this frame's callees */
	};
	struct call_tree *folded = call_tree_new(DETAIL_SELF | DETAIL_FIRST);
	AUTO_FREE uint32_t *times_on_path = NEW_ARRAY(uint32_t, label_count);
	AUTO_VEC VEC(struct step) path = { 0 };
	for (at = call_walk_below(tree, NO_NODE); at.node; call_walk_next(&at)) {
		const struct call_node *source = &at.nodes[at.node];
		while (path.count >= at.depth)
			times_on_path[VEC_POP(&path).label]--;
		uint32_t parent = path.count ? VEC_LAST(&path).anchor : NO_NODE;
		uint32_t anchor = merge_node(folded, parent, tree, at.node);
		if (times_on_path[source->label]++ && is_deep(&at)) {
			folded->nodes.items[anchor].total_ns -=
				source->total_ns - call_tree_self_ns(tree, at.node);
			anchor = parent;
		}
		VEC_PUSH(&path, { source->label, anchor });
	}
	call_tree_finish(folded);
	return folded;
}
