#include "utils/profile/tree/call_tree.h"

#include "utils/base/pages.h"
#include "utils/trace/catalog.h"

/* Up to this many children are searched through their list. */
#define LISTED_CHILDREN 12
#define FIRST_NODES 1024

static inline uint32_t add_node(struct call_tree *tree, struct call_node node)
{
	if (tree->nodes.count == tree->nodes.capacity) {
		tree->nodes.capacity = MAX(2 * tree->nodes.count, FIRST_NODES);
		tree->nodes.items =
			reallocate_pages(tree->nodes.items, tree->nodes.count * sizeof(node),
					 tree->nodes.capacity, sizeof(node));
	}
	node.first_ns = UINT64_MAX;
	tree->nodes.items[tree->nodes.count++] = node;
	if (tree->keeps_extremes)
		VEC_PUSH(&tree->extremes, NO_EXTREMES);
	return tree->nodes.count - 1;
}

struct call_tree *call_tree_new(bool keeps_extremes)
{
	struct call_tree *tree = NEW(struct call_tree);
	tree->keeps_extremes = keeps_extremes;
	add_node(tree, (struct call_node){ .label = NO_INDEX, .depth = UINT32_MAX });
	return tree;
}

void call_tree_free(struct call_tree *tree)
{
	free_pages(tree->nodes.items, tree->nodes.capacity * sizeof(struct call_node));
	VEC_FREE(&tree->extremes);
	map_free(&tree->wide_children);
	free(tree);
}

static uint32_t find_child(const struct call_tree *tree, uint32_t parent, uint32_t label)
{
	const struct call_node *nodes = tree->nodes.items;
	if (nodes[parent].child_count > LISTED_CHILDREN) {
		const uint64_t *child = map_find(&tree->wide_children, map_pair(parent, label));
		return child ? *child : NO_NODE;
	}
	uint32_t child = nodes[parent].first_child;
	while (child && nodes[child].label != label)
		child = nodes[child].next_sibling;
	return child;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t child = find_child(tree, parent, label);
	if (child)
		return child;

	const struct call_node above = tree->nodes.items[parent];
	child = add_node(tree, (struct call_node){ .label = label,
						   .parent = parent,
						   .next_sibling = above.first_child,
						   .depth = above.depth + 1 });
	struct call_node *nodes = tree->nodes.items;
	nodes[parent].first_child = child;
	nodes[parent].child_count++;
	if (above.child_count > LISTED_CHILDREN)
		*map_at(&tree->wide_children, map_pair(parent, label)) = child;
	else if (above.child_count == LISTED_CHILDREN)
		for (uint32_t each = child; each; each = nodes[each].next_sibling)
			*map_at(&tree->wide_children, map_pair(parent, nodes[each].label)) = each;
	return child;
}

void call_extremes_merge(struct call_extremes *into, const struct call_extremes *from)
{
	into->total_min_ns = MIN(into->total_min_ns, from->total_min_ns);
	into->total_max_ns = MAX(into->total_max_ns, from->total_max_ns);
	into->self_min_ns = MIN(into->self_min_ns, from->self_min_ns);
	into->self_max_ns = MAX(into->self_max_ns, from->self_max_ns);
}

static int compare_latest_first(const void *left, const void *right, void *context)
{
	const struct call_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(nodes[b].first_ns, nodes[a].first_ns) ?: COMPARE(b, a);
}

static void sort_latest_first(const struct call_tree *tree, u32_vec *nodes)
{
	if (nodes->count)
		qsort_r(nodes->items, nodes->count, sizeof(uint32_t), compare_latest_first,
			tree->nodes.items);
}

/*
 * Links the children in the order that they were added, which takes one sweep and no search. False
 * if that is not the order of their first calls, as it is with one thread.
 */
static bool link_as_added(struct call_tree *tree)
{
	struct call_node *nodes = tree->nodes.items;
	bool is_sorted = true;
	for (uint32_t node = tree->nodes.count - 1; node; node--) {
		struct call_node *parent = &nodes[nodes[node].parent];
		/* A link that this sweep has made points at a later node. */
		uint32_t next = parent->first_child > node ? parent->first_child : NO_NODE;
		is_sorted &= !next || nodes[node].first_ns <= nodes[next].first_ns;
		nodes[node].next_sibling = next;
		parent->first_child = node;
	}
	return is_sorted;
}

void call_tree_sort(struct call_tree *tree)
{
	if (link_as_added(tree))
		return;
	struct call_node *nodes = tree->nodes.items;
	AUTO_VEC u32_vec children = { 0 };
	VEC_FOR_EACH (parent, &tree->nodes) {
		if (parent->child_count < 2)
			continue;
		children.count = 0;
		for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
			VEC_PUSH(&children, child);
		sort_latest_first(tree, &children);
		parent->first_child = NO_NODE;
		VEC_FOR_EACH (child, &children) {
			nodes[*child].next_sibling = parent->first_child;
			parent->first_child = *child;
		}
	}
}

void call_tree_find(const struct call_tree *tree, uint32_t root, uint32_t label, u32_vec *found)
{
	for (uint32_t node = root; node;) {
		if (tree->nodes.items[node].label == label) {
			VEC_PUSH(found, node);
			node = call_tree_skip(tree, node, root);
		} else {
			node = call_tree_next(tree, node, root);
		}
	}
	sort_latest_first(tree, found);
}

/* Adds the figures of a node of `from` to a child of `parent`, and returns that child. */
static uint32_t merge_as(struct call_tree *into, uint32_t parent, uint32_t label,
			 const struct call_tree *from, uint32_t node)
{
	const struct call_node *source = &from->nodes.items[node];
	uint32_t child = call_tree_child(into, parent, label);
	struct call_node *target = &into->nodes.items[child];
	target->calls += source->calls;
	target->total_ns += source->total_ns;
	target->self_ns += source->self_ns;
	target->first_ns = MIN(target->first_ns, source->first_ns);
	if (into->keeps_extremes)
		call_extremes_merge(&into->extremes.items[child], &from->extremes.items[node]);
	return child;
}

static uint32_t merge_node(struct call_tree *into, uint32_t parent, const struct call_tree *from,
			   uint32_t node)
{
	return merge_as(into, parent, from->nodes.items[node].label, from, node);
}

struct call_tree *call_tree_invert(const struct call_tree *tree, const u32_vec *tops,
				   uint32_t levels)
{
	const struct call_node *nodes = tree->nodes.items;
	struct call_tree *inverted = call_tree_new(tree->keeps_extremes);
	VEC_FOR_EACH (top, tops) {
		uint32_t below = merge_node(inverted, NO_NODE, tree, *top);
		uint32_t caller = nodes[*top].parent;
		for (uint32_t level = 0; level < levels && nodes[caller].parent; level++) {
			below = merge_as(inverted, below, nodes[caller].label, tree, *top);
			caller = nodes[caller].parent;
		}
	}
	call_tree_sort(inverted);
	return inverted;
}

struct call_tree *call_tree_overlay(const struct call_tree *tree, const u32_vec *tops)
{
	struct call_tree *overlay = call_tree_new(tree->keeps_extremes);
	AUTO_VEC u32_vec path = { 0 }; /* in the overlay */
	VEC_PUSH(&path, NO_NODE);
	VEC_FOR_EACH (top, tops) {
		for (uint32_t node = *top; node; node = call_tree_next(tree, node, *top)) {
			path.count =
				1 + tree->nodes.items[node].depth - tree->nodes.items[*top].depth;
			VEC_PUSH(&path, merge_node(overlay, VEC_LAST(&path), tree, node));
		}
	}
	call_tree_sort(overlay);
	return overlay;
}

struct call_tree *call_tree_fold_recursion(const struct call_tree *tree, size_t label_count)
{
	const struct call_node *nodes = tree->nodes.items;
	size_t deep = 1;
	while (deep < tree->nodes.count && nodes[deep].depth <= CALL_TREE_FOLD_DEPTH)
		deep++;
	if (deep == tree->nodes.count)
		return NULL;

	struct step {
		uint32_t label;
		uint32_t anchor; /* the node of the folded tree that takes this frame's callees */
	};
	struct call_tree *folded = call_tree_new(false);
	AUTO_FREE uint32_t *times_on_path = NEW_ARRAY(uint32_t, label_count);
	AUTO_VEC VEC(struct step) path = { 0 };
	for (uint32_t node = call_tree_root(tree); node;
	     node = call_tree_next(tree, node, NO_NODE)) {
		const struct call_node *source = &nodes[node];
		while (path.count > source->depth)
			times_on_path[VEC_POP(&path).label]--;
		uint32_t parent = path.count ? VEC_LAST(&path).anchor : NO_NODE;
		uint32_t anchor = merge_node(folded, parent, tree, node);
		if (times_on_path[source->label]++ && source->depth > CALL_TREE_FOLD_DEPTH) {
			folded->nodes.items[anchor].total_ns -= source->total_ns - source->self_ns;
			anchor = parent;
		}
		VEC_PUSH(&path, { source->label, anchor });
	}
	call_tree_sort(folded);
	return folded;
}
