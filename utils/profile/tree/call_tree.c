#include "utils/profile/tree/call_tree.h"

#include <stdatomic.h>

#include "utils/base/pages.h"
#include "utils/base/sharing.h"

/* Up to this many children are searched through their list. */
#define LISTED_CHILDREN 24
#define FIRST_NODES 1024
/* No function has it, so no search stops at node 0. */
#define NO_LABEL INT32_MAX
/* Up to this many nodes are sorted by insertion, which is faster than qsort(). */
#define FEW_NODES 32
#define PREFETCH_NODES 32
/* What a thread finishes at a time. */
#define NODES_PER_PART 65536
#define FINISHING_THREADS 4

static void extend_details(struct call_tree *tree)
{
	size_t count = tree->nodes.count;
	while (tree->details & DETAIL_SELF && tree->self_ns.count < count)
		VEC_PUSH(&tree->self_ns, 0);
	while (tree->details & DETAIL_EXTREMES && tree->extremes.count < count)
		VEC_PUSH(&tree->extremes, NO_EXTREMES);
	while (tree->details & DETAIL_FIRST && tree->first_ns.count < count)
		VEC_PUSH(&tree->first_ns, UINT64_MAX);
	while (tree->details & DETAIL_VARIANT && tree->variants.count < count)
		VEC_PUSH(&tree->variants, 0);
}

static inline uint32_t add_node(struct call_tree *tree, uint32_t label)
{
	const size_t size = sizeof(struct call_node);
	if (UNLIKELY(tree->nodes.count == tree->nodes.capacity)) {
		tree->nodes.capacity = MAX(2 * tree->nodes.count, FIRST_NODES);
		tree->nodes.items = reallocate_pages(tree->nodes.items, tree->nodes.count * size,
						     tree->nodes.capacity, size);
	}
	tree->nodes.items[tree->nodes.count++] = (struct call_node){ .label = label };
	if (tree->details)
		extend_details(tree);
	return tree->nodes.count - 1;
}

struct call_tree *call_tree_new(unsigned details)
{
	struct call_tree *tree = NEW(struct call_tree);
	tree->details = details;
	add_node(tree, NO_LABEL);
	return tree;
}

void call_tree_keep(struct call_tree *tree, unsigned details)
{
	tree->details |= details;
	extend_details(tree);
}

void call_tree_free(struct call_tree *tree)
{
	free_pages(tree->nodes.items, tree->nodes.capacity * sizeof(struct call_node));
	VEC_FREE(&tree->self_ns);
	VEC_FREE(&tree->extremes);
	VEC_FREE(&tree->first_ns);
	VEC_FREE(&tree->variants);
	map_free(&tree->wide_children);
	free(tree);
}

static uint32_t wide_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint64_t *child = map_at(&tree->wide_children, map_pair(parent, label));
	if (!*child) {
		*child = add_node(tree, label);
		tree->nodes.items[*child].next_sibling = tree->nodes.items[parent].first_child;
		tree->nodes.items[parent].first_child = *child;
	}
	return *child;
}

static void make_wide(struct call_tree *tree, uint32_t parent)
{
	struct call_node *nodes = tree->nodes.items;
	nodes[parent].is_wide = true;
	for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling)
		*map_at(&tree->wide_children, map_pair(parent, nodes[child].label)) = child;
}

static inline uint32_t find_or_add(struct call_tree *tree, uint32_t parent, uint32_t label,
				   bool leads)
{
	struct call_node *nodes = tree->nodes.items;
	if (UNLIKELY(nodes[parent].is_wide))
		return wide_child(tree, parent, label);

	uint32_t child = nodes[parent].first_child, before = NO_NODE, passed = 0;
	for (; child && nodes[child].label != label; child = nodes[child].next_sibling, passed++)
		before = child;
	if (!child) {
		child = add_node(tree, label);
		nodes = tree->nodes.items;
		*(before ? &nodes[before].next_sibling : &nodes[parent].first_child) = child;
		if (UNLIKELY(passed == LISTED_CHILDREN))
			make_wide(tree, parent);
	}
	if (leads && before) {
		nodes[before].next_sibling = nodes[child].next_sibling;
		nodes[child].next_sibling = nodes[parent].first_child;
		nodes[parent].first_child = child;
	}
	return child;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	return find_or_add(tree, parent, label, false);
}

uint32_t call_tree_lead_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	return find_or_add(tree, parent, label, true);
}

static inline int compare_latest_first(const void *left, const void *right, void *tree)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(call_tree_rank(tree, b), call_tree_rank(tree, a)) ?: COMPARE(b, a);
}

static inline void sort_latest_first(const struct call_tree *tree, u32_vec *nodes)
{
	uint32_t *items = nodes->items;
	if (nodes->count > FEW_NODES) {
		qsort_r(items, nodes->count, sizeof(*items), compare_latest_first, (void *)tree);
		return;
	}
	for (size_t sorted = 1; sorted < nodes->count; sorted++) {
		uint32_t node = items[sorted];
		size_t at = sorted;
		for (; at && compare_latest_first(&node, &items[at - 1], (void *)tree) < 0; at--)
			items[at] = items[at - 1];
		items[at] = node;
	}
}

/* Each field that this changes belongs to one parent, so threads may take different ones. */
static void finish_parents(struct call_tree *tree, size_t first, size_t end)
{
	struct call_node *nodes = tree->nodes.items;
	AUTO_VEC u32_vec children = { 0 };
	uint32_t nowhere;
	for (uint32_t parent = first; parent < end; parent++) {
		if (parent + PREFETCH_NODES < end)
			__builtin_prefetch(&nodes[nodes[parent + PREFETCH_NODES].first_child]);
		/* Most nodes have one child or none. */
		uint32_t head = nodes[parent].first_child;
		if (!head || !nodes[head].next_sibling) {
			*(head ? &nodes[head].parent : &nowhere) = parent;
			continue;
		}
		children.count = 0;
		for (uint32_t child = head; child; child = nodes[child].next_sibling)
			VEC_PUSH(&children, child);
		sort_latest_first(tree, &children);
		uint32_t next = NO_NODE;
		VEC_FOR_EACH (child, &children) {
			nodes[*child].parent = parent;
			nodes[*child].next_sibling = next;
			next = *child;
		}
		nodes[parent].first_child = next;
	}
}

struct finishing {
	struct call_tree *tree;
	atomic_size_t next;
};

static void finish_parts(void *shared)
{
	struct finishing *self = shared;
	size_t count = self->tree->nodes.count;
	for (size_t first; (first = atomic_fetch_add(&self->next, NODES_PER_PART)) < count;)
		finish_parents(self->tree, first, MIN(first + NODES_PER_PART, count));
}

void call_tree_finish(struct call_tree *tree)
{
	map_free(&tree->wide_children);
	tree->nodes.items[NO_NODE].parent = NO_NODE;
	share_work(MIN(tree->nodes.count / NODES_PER_PART, FINISHING_THREADS), finish_parts,
		   &(struct finishing){ .tree = tree });
}

void call_tree_find(const struct call_tree *tree, uint32_t root, uint32_t label, u32_vec *found)
{
	for (struct call_walk at = call_walk_from(tree, root); at.node;) {
		if (at.nodes[at.node].label == label) {
			VEC_PUSH(found, at.node);
			call_walk_skip(&at);
		} else {
			call_walk_next(&at);
		}
	}
	sort_latest_first(tree, found);
}
