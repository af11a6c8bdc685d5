/*
 * Calls merged by path: one node for each distinct stack. Nodes live in one array, parents before
 * their children, and nothing here recurses, since a trace can be millions of frames deep.
 */
#pragma once

#include "utils/base/map.h"

/* Node 0 means "none". It is also the parent of every root. */
#define NO_NODE 0

struct call_node {
	uint32_t label; /* see labels.h */
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t child_count;
	uint32_t depth; /* 0 for a root */
	/* What came next last time, inside this node and after it; see builder.c. */
	uint32_t expected_child;
	uint32_t expected_sibling;
	uint64_t calls;
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t first_ns; /* when it was first entered */
};

/* Over a node's single calls. */
struct call_extremes {
	uint64_t total_min_ns, total_max_ns;
	uint64_t self_min_ns, self_max_ns;
};

#define NO_EXTREMES \
	((struct call_extremes){ .total_min_ns = UINT64_MAX, .self_min_ns = UINT64_MAX })

struct call_tree {
	VEC(struct call_node) nodes; /* from reallocate_pages(), so each fills one cache line */
	bool keeps_extremes;
	VEC(struct call_extremes) extremes; /* by node, if kept */
	struct map wide_children; /* parent and label -> child, where a list would be slow */
};

struct call_tree *call_tree_new(bool keeps_extremes);
void call_tree_free(struct call_tree *tree);
DEFINE_AUTO(call_tree_free, struct call_tree *)

/* Finds the child, or adds it. With NO_NODE for the parent, the child is a root. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label);
void call_extremes_merge(struct call_extremes *into, const struct call_extremes *from);
/* Puts every node's children in the order of their first calls. Call it after adding nodes. */
void call_tree_sort(struct call_tree *tree);

/* The next node below `root` in preorder that is not below `node`, or NO_NODE. */
static inline uint32_t call_tree_skip(const struct call_tree *tree, uint32_t node, uint32_t root)
{
	const struct call_node *nodes = tree->nodes.items;
	while (node != root && !nodes[node].next_sibling)
		node = nodes[node].parent;
	return node == root ? NO_NODE : nodes[node].next_sibling;
}

/* The next node below `root` in preorder, or NO_NODE. */
static inline uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, uint32_t root)
{
	uint32_t child = tree->nodes.items[node].first_child;
	return child ? child : call_tree_skip(tree, node, root);
}

/* The root of the first tree, which for most callers is the only one. */
static inline uint32_t call_tree_root(const struct call_tree *tree)
{
	return tree->nodes.items[NO_NODE].first_child;
}

/* Appends the outermost nodes below `root` that have `label`, the latest first called first. */
void call_tree_find(const struct call_tree *tree, uint32_t root, uint32_t label, u32_vec *found);
/* A new tree of one root: the subtrees of `tops`, which share a label, laid over each other. */
struct call_tree *call_tree_overlay(const struct call_tree *tree, const u32_vec *tops);
/* The same nodes as one root, with their callers as its children, up to `levels` of them. */
struct call_tree *call_tree_invert(const struct call_tree *tree, const u32_vec *tops,
				   uint32_t levels);

/*
 * Formats that spell out each stack grow with the square of its depth. In the tree that this
 * returns, a frame deeper than CALL_TREE_FOLD_DEPTH whose function is already on the stack has
 * given its callees to its caller. Each function's calls, self time and total stay the same. It is
 * NULL if nothing lies that deep.
 */
#define CALL_TREE_FOLD_DEPTH 1024
struct call_tree *call_tree_fold_recursion(const struct call_tree *tree, size_t label_count);
