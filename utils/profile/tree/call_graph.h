/* Calls merged by function and by caller, without their paths. Its totals are `report`'s. */
#pragma once

#include "utils/profile/tree/call_tree.h"

struct call_totals {
	uint64_t calls;
	uint64_t total_ns; /* outermost calls only, so that recursion counts once */
	uint64_t self_ns;
};

struct call_edge {
	uint32_t caller, callee; /* labels; a tree's root calls the outermost frames */
	uint64_t calls;
	uint64_t total_ns; /* of the calls not made inside another along this edge */
	uint64_t outermost_ns; /* of those not made inside any call of the callee */
	uint64_t innermost_ns; /* of all, less the calls of the caller inside them */
	uint64_t self_ns;
};

struct call_graph {
	VEC(struct call_totals) functions; /* by label */
	VEC(struct call_edge) edges; /* in the order first met */
	struct map edge_index;
};

struct call_graph *call_graph_new(void);
struct call_graph *call_graph_of_tree(const struct call_tree *tree, size_t label_count);
void call_graph_free(struct call_graph *graph);
DEFINE_AUTO(call_graph_free, struct call_graph *)

/* Finds the edge, or adds it. Valid until the next is added. */
struct call_edge *call_graph_edge(struct call_graph *graph, uint32_t caller, uint32_t callee);

/* The indices of the edges by caller: label L's run from starts[L] to starts[L + 1]. */
void call_graph_group_edges(const struct call_graph *graph, u32_vec *edges, u32_vec *starts);

/*
 * The graph drawn as a tree from `root`, for a profile that has no paths. Each edge is one node,
 * and a function's callees are listed once, below its shallowest node.
 */
struct call_tree *call_graph_spanning_tree(const struct call_graph *graph, uint32_t root);
