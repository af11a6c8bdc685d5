#include "utils/profile/tree/call_graph.h"

struct call_graph *call_graph_new(void)
{
	return NEW(struct call_graph);
}

void call_graph_free(struct call_graph *graph)
{
	VEC_FREE(&graph->functions);
	VEC_FREE(&graph->edges);
	map_free(&graph->edge_index);
	free(graph);
}

struct call_edge *call_graph_edge(struct call_graph *graph, uint32_t caller, uint32_t callee)
{
	uint64_t *position = map_at(&graph->edge_index, map_pair(caller, callee));
	if (!*position) {
		VEC_PUSH(&graph->edges, { .caller = caller, .callee = callee });
		*position = graph->edges.count;
	}
	return &graph->edges.items[*position - 1];
}

/* The stack of a preorder walk, where each function is on it, and how often each edge. */
struct open_calls {
	u32_vec path; /* edges */
	u32_vec by_label; /* the depth of its innermost call, or 0 */
	u32_vec outer_depths; /* beside `path`: what by_label held before */
	u32_vec by_edge;
};

static void add_node(struct call_graph *graph, struct open_calls *open, const struct call_walk *at,
		     uint64_t self_ns)
{
	const struct call_node *node = &at->nodes[at->node];
	uint32_t caller = at->nodes[node->parent].label;
	while (open->path.count >= at->depth) {
		uint32_t left = VEC_POP(&open->path);
		open->by_edge.items[left]--;
		open->by_label.items[graph->edges.items[left].callee] =
			VEC_POP(&open->outer_depths);
	}
	struct call_edge *edge = call_graph_edge(graph, caller, node->label);
	uint32_t index = edge - graph->edges.items;
	VEC_PUSH(&open->path, index);
	VEC_RESIZE(&open->by_edge, graph->edges.count);

	struct call_totals *callee = &graph->functions.items[node->label];
	callee->calls += node->calls;
	callee->self_ns += self_ns;
	edge->calls += node->calls;
	edge->self_ns += self_ns;
	if (!open->by_edge.items[index]++)
		edge->total_ns += node->total_ns;
	uint32_t outer_depth = open->by_label.items[node->label];
	VEC_PUSH(&open->outer_depths, outer_depth);
	open->by_label.items[node->label] = at->depth;
	edge->innermost_ns += node->total_ns;
	if (outer_depth) {
		/* The edge by which that outer call led here. */
		graph->edges.items[open->path.items[outer_depth]].innermost_ns -= node->total_ns;
	} else {
		callee->total_ns += node->total_ns;
		edge->outermost_ns += node->total_ns;
	}
}

struct call_graph *call_graph_of_tree(const struct call_tree *tree, size_t label_count)
{
	const struct call_node *nodes = tree->nodes.items;
	struct call_graph *graph = call_graph_new();
	struct open_calls open = { 0 };
	VEC_RESIZE(&graph->functions, label_count);
	VEC_RESIZE(&open.by_label, label_count);
	for (uint32_t root = call_tree_root(tree); root; root = nodes[root].next_sibling)
		for (struct call_walk at = call_walk_below(tree, root); at.node;
		     call_walk_next(&at))
			add_node(graph, &open, &at, call_tree_self_ns(tree, at.node));
	VEC_FREE(&open.path);
	VEC_FREE(&open.by_label);
	VEC_FREE(&open.outer_depths);
	VEC_FREE(&open.by_edge);
	return graph;
}

void call_graph_group_edges(const struct call_graph *graph, u32_vec *edges, u32_vec *starts)
{
	VEC_RESIZE(edges, graph->edges.count);
	VEC_RESIZE(starts, graph->functions.count + 1);
	VEC_FOR_EACH (edge, &graph->edges)
		starts->items[edge->caller]++;
	for (size_t label = 1; label < starts->count; label++)
		starts->items[label] += starts->items[label - 1];
	for (size_t edge = graph->edges.count; edge--;)
		edges->items[--starts->items[graph->edges.items[edge].caller]] = edge;
}

static void set_totals(struct call_tree *tree, uint32_t node, struct call_totals totals)
{
	tree->nodes.items[node].calls = totals.calls;
	tree->nodes.items[node].total_ns = totals.total_ns;
	tree->self_ns.items[node] = totals.self_ns;
}

struct call_tree *call_graph_spanning_tree(const struct call_graph *graph, uint32_t root)
{
	AUTO_VEC u32_vec edges = { 0 };
	AUTO_VEC u32_vec starts = { 0 };
	call_graph_group_edges(graph, &edges, &starts);
	AUTO_FREE bool *is_listed = NEW_ARRAY(bool, graph->functions.count);

	struct call_tree *tree = call_tree_new(DETAIL_SELF);
	uint32_t top = call_tree_child(tree, NO_NODE, root);
	set_totals(tree, top, graph->functions.items[root]);
	/* The array of nodes is its own breadth-first queue. */
	for (uint32_t node = top; node < tree->nodes.count; node++) {
		uint32_t label = tree->nodes.items[node].label;
		if (is_listed[label])
			continue;
		is_listed[label] = true;
		for (uint32_t at = starts.items[label]; at < starts.items[label + 1]; at++) {
			const struct call_edge *edge = &graph->edges.items[edges.items[at]];
			uint32_t child = call_tree_child(tree, node, edge->callee);
			set_totals(
				tree, child,
				(struct call_totals){ edge->calls, edge->total_ns, edge->self_ns });
		}
	}
	call_tree_finish(tree);
	return tree;
}
