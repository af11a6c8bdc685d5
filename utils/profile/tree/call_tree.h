/*
 * Calls merged by path: one node for each distinct stack. Nodes live in one array, parents before
 * their children, and nothing here recurses, since a trace can be millions of frames deep.
 *
 * A compiler's run has millions of stacks, so a node is half a cache line, and whatever some views
 * can do without is a detail in an array of its own. Add nodes, finish the tree, and then read it.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/trace/sum.h"

/* Node 0 means "none". It is also the parent of every root. */
#define NO_NODE 0

struct call_node {
	uint32_t label : 31; /* see labels.h */
	uint32_t is_wide : 1; /* its children are in call_tree.wide_children */
	uint32_t first_child;
	uint32_t next_sibling;
	union {
		uint32_t successor; /* until the tree is finished: see builder.c */
		uint32_t parent; /* from then on */
	};
	uint64_t calls;
	uint64_t total_ns;
};

enum call_detail {
	DETAIL_SELF = 1,
	DETAIL_EXTREMES = 2, /* needs DETAIL_SELF */
	/* Needed unless nodes are added in the order of their first calls, as one thread's are. */
	DETAIL_FIRST = 4,
	DETAIL_VARIANT = 8, /* which of the functions that share its label: see labels.h */
	/* Functions that share a label get nodes of their own. Needs DETAIL_VARIANT and one trace.
	 */
	DETAIL_OVERLOADS = 16,
};

struct call_tree {
	VEC(struct call_node) nodes; /* from reallocate_pages() */
	unsigned details; /* which of the next four arrays are kept, each by node */
	u64_vec self_ns;
	VEC(struct call_extremes) extremes;
	u64_vec first_ns; /* when it was first entered */
	u32_vec variants; /* that of its first call, + 1 */
	struct map wide_children; /* parent and label -> child, where a list would be slow */
};

struct call_tree *call_tree_new(unsigned details);
/* Keeps more details from now on. The nodes so far get those of a node that was never called. */
void call_tree_keep(struct call_tree *tree, unsigned details);
void call_tree_free(struct call_tree *tree);
DEFINE_AUTO(call_tree_free, struct call_tree *)

/* Finds the child, or adds it. With NO_NODE for the parent, the child is a root. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label);
/* The same, and puts it at the head of the list unless the parent is wide. */
uint32_t call_tree_lead_child(struct call_tree *tree, uint32_t parent, uint32_t label);
/* Gives every node its parent, and puts its children in the order of their first calls. */
void call_tree_finish(struct call_tree *tree);

/* 0 if the tree does not keep it. */
static inline uint64_t call_tree_self_ns(const struct call_tree *tree, uint32_t node)
{
	return tree->details & DETAIL_SELF ? tree->self_ns.items[node] : 0;
}

/* A place in a preorder walk. The node is NO_NODE once the walk is over. */
struct call_walk {
	const struct call_node *nodes;
	uint32_t node;
	uint32_t depth; /* 0 for the node that the walk is of */
};

/* Moves to the next node that is not below this one. */
static inline void call_walk_skip(struct call_walk *walk)
{
	for (; walk->depth && !walk->nodes[walk->node].next_sibling; walk->depth--)
		walk->node = walk->nodes[walk->node].parent;
	walk->node = walk->depth ? walk->nodes[walk->node].next_sibling : NO_NODE;
}

static inline void call_walk_next(struct call_walk *walk)
{
	uint32_t child = walk->nodes[walk->node].first_child;
	if (child) {
		walk->node = child;
		walk->depth++;
	} else {
		call_walk_skip(walk);
	}
}

/* Starts at `top`. */
static inline struct call_walk call_walk_from(const struct call_tree *tree, uint32_t top)
{
	return (struct call_walk){ tree->nodes.items, top, 0 };
}

/* Starts at its first child. Below NO_NODE lie all the trees, with their roots at depth 1. */
static inline struct call_walk call_walk_below(const struct call_tree *tree, uint32_t top)
{
	return (struct call_walk){ tree->nodes.items, tree->nodes.items[top].first_child, 1 };
}

/* The root of the first tree, which for most callers is the only one. */
static inline uint32_t call_tree_root(const struct call_tree *tree)
{
	return tree->nodes.items[NO_NODE].first_child;
}

/* Appends the outermost nodes below `root` that have `label`, the latest first called first. */
void call_tree_find(const struct call_tree *tree, uint32_t root, uint32_t label, u32_vec *found);

/* A number that puts nodes in the order of their first calls. */
static inline uint64_t call_tree_rank(const struct call_tree *tree, uint32_t node)
{
	return tree->details & DETAIL_FIRST ? tree->first_ns.items[node] : node;
}
