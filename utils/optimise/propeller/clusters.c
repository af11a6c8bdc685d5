/*
 * Works by address, so that a function which an earlier round already split into several symbols is
 * one graph again.
 */
#include "utils/optimise/propeller/clusters.h"

#include "utils/base/by_address.h"
#include "utils/optimise/propeller/ext_tsp.h"

#define COLD UINT32_MAX

struct mapped_function {
	uint64_t address;
	struct tsp_graph graph; /* of its hot blocks */
	u32_vec ids; /* of those */
	bool has_cold_blocks;
};

struct clusterer {
	const struct counts *counts;
	const mapped_block_vec *blocks;
	uint64_t *block_counts; /* by mapped block, as are the nodes */
	uint32_t *nodes; /* in its function's graph, or COLD */
	VEC(struct mapped_function) functions;
	struct map by_address;
};

static bool has_block_counts(const struct function_counts *function)
{
	return function->code && function->detail >= DETAIL_BLOCKS && function_counts_ran(function);
}

static struct mapped_function *function_of(const struct clusterer *clusterer, size_t block)
{
	const uint64_t *index =
		map_find(&clusterer->by_address, clusterer->blocks->items[block].function);

	return index ? &clusterer->functions.items[*index] : NULL;
}

static void count_blocks(struct clusterer *clusterer, const struct function_counts *function)
{
	const mapped_block_vec *blocks = clusterer->blocks;
	uint64_t start = function->code->address;

	for (size_t i = COUNT_UP_TO(blocks, start - 1);
	     i < blocks->count && blocks->items[i].address - start < function->code->size; i++) {
		const struct mapped_block *block = &blocks->items[i];
		const struct block_count *counted =
			function_counts_block_at(function, block->address - start);

		clusterer->block_counts[i] = counted ? counted->count : 0;
		if (!function_of(clusterer, i)) {
			*map_at(&clusterer->by_address, block->function) =
				clusterer->functions.count;
			VEC_PUSH(&clusterer->functions,
				 (struct mapped_function){ .address = block->function });
		}
	}
}

/* The entry block leads the graph, and stays even if it was never counted. */
static void add_nodes(struct clusterer *clusterer, bool entries)
{
	for (size_t i = 0; i < clusterer->blocks->count; i++) {
		const struct mapped_block *block = &clusterer->blocks->items[i];
		struct mapped_function *function = function_of(clusterer, i);

		if ((block->id == 0) != entries)
			continue;
		clusterer->nodes[i] = COLD;
		/* Folded functions may each bring a map. clang refuses an id that is repeated. */
		if (!function || (entries && function->ids.count))
			continue;
		if (!entries && !clusterer->block_counts[i]) {
			function->has_cold_blocks = true;
			continue;
		}
		clusterer->nodes[i] = function->ids.count;
		VEC_PUSH(&function->ids, block->id);
		VEC_PUSH(&function->graph.blocks,
			 (struct tsp_block){ block->size, clusterer->block_counts[i] });
	}
}

static void link_blocks(struct clusterer *clusterer, size_t from, size_t to, uint64_t count)
{
	struct mapped_function *function = function_of(clusterer, from);

	if (function && function == function_of(clusterer, to) && clusterer->nodes[from] != COLD &&
	    clusterer->nodes[to] != COLD)
		VEC_PUSH(&function->graph.edges,
			 (struct tsp_edge){ clusterer->nodes[from], clusterer->nodes[to], count });
}

/* Control that arrives at an address passes through any empty blocks there. */
static void add_edge(struct clusterer *clusterer, uint64_t from, uint64_t to, uint64_t count)
{
	const mapped_block_vec *blocks = clusterer->blocks;
	size_t source = COUNT_UP_TO(blocks, from);

	for (size_t i = COUNT_UP_TO(blocks, to - 1);
	     source && i < blocks->count && blocks->items[i].address == to; source = ++i)
		link_blocks(clusterer, source - 1, i, count);
}

static void add_edges(struct clusterer *clusterer, const struct function_counts *function)
{
	uint64_t start = function->code->address;

	VEC_FOR_EACH (edge, &function->edges)
		add_edge(clusterer, start + edge->from, start + edge->to, edge->count);
	VEC_FOR_EACH (call, &function->calls) {
		const struct function_counts *callee =
			call->callee == NO_INDEX ? NULL :
						   clusterer->counts->functions.items[call->callee];

		if (call->is_jump && call->offset != NO_OFFSET && callee && callee->code)
			add_edge(clusterer, start + call->offset,
				 callee->code->address + call->entry, call->count);
	}
}

static struct cluster order_blocks(struct mapped_function *function)
{
	struct cluster cluster = { function->address,
				   .has_cold_blocks = function->has_cold_blocks };
	AUTO_VEC u32_vec order = ext_tsp_order(&function->graph);
	AUTO_MAP struct map listed = { 0 };

	VEC_FOR_EACH (node, &order) {
		if ((*map_at(&listed, function->ids.items[*node]))++)
			continue;
		VEC_PUSH(&cluster.ids, function->ids.items[*node]);
		cluster.size += function->graph.blocks.items[*node].size;
	}
	VEC_FREE(&function->ids);
	VEC_FREE(&function->graph.blocks);
	VEC_FREE(&function->graph.edges);
	return cluster;
}

cluster_vec clusters_from_counts(const struct counts *counts)
{
	const mapped_block_vec *blocks = &counts->binary->mapped_blocks;
	AUTO_FREE uint64_t *block_counts = NEW_ARRAY(uint64_t, blocks->count);
	AUTO_FREE uint32_t *nodes = NEW_ARRAY(uint32_t, blocks->count);
	struct clusterer clusterer = { counts, blocks, block_counts, .nodes = nodes };
	cluster_vec clusters = { 0 };

	VEC_FOR_EACH (function, &counts->functions)
		if (has_block_counts(*function))
			count_blocks(&clusterer, *function);
	add_nodes(&clusterer, true);
	add_nodes(&clusterer, false);
	VEC_FOR_EACH (function, &counts->functions)
		if (has_block_counts(*function))
			add_edges(&clusterer, *function);
	VEC_FOR_EACH (function, &clusterer.functions)
		VEC_PUSH(&clusters, order_blocks(function));
	SORT_BY_ADDRESS(&clusters);
	VEC_FREE(&clusterer.functions);
	map_free(&clusterer.by_address);
	return clusters;
}

void clusters_free(cluster_vec *clusters)
{
	VEC_FOR_EACH (cluster, clusters)
		VEC_FREE(&cluster->ids);
	VEC_FREE(clusters);
}
