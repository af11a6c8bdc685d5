#include <criterion/criterion.h>

#include "utils/optimise/propeller/ext_tsp.h"

static void add_edge(struct tsp_graph *graph, uint32_t from, uint32_t to, uint64_t count)
{
	VEC_PUSH(&graph->edges, { from, to, count });
	graph->blocks.items[to].count += count;
}

static struct tsp_graph new_graph(size_t count, unsigned *seed)
{
	struct tsp_graph graph = { 0 };

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&graph.blocks, { .size = seed ? 1 + rand_r(seed) % 300 : 16 });
	for (uint32_t i = 0; seed && i < 2 * count; i++)
		add_edge(&graph, i / 2, rand_r(seed) % count, 1U << rand_r(seed) % 12);
	return graph;
}

static void free_graph(struct tsp_graph *graph)
{
	VEC_FREE(&graph->blocks);
	VEC_FREE(&graph->edges);
}

/* The paper's objective, written out apart from the code under test. */
static double score(const struct tsp_graph *graph, const uint32_t *order)
{
	AUTO_FREE double *starts = NEW_ARRAY(double, graph->blocks.count);
	double end = 0, sum = 0;

	for (size_t i = 0; i < graph->blocks.count; i++) {
		starts[order[i]] = end;
		end += graph->blocks.items[order[i]].size;
	}
	VEC_FOR_EACH (edge, &graph->edges) {
		double jump = starts[edge->to] - starts[edge->from] -
			      graph->blocks.items[edge->from].size;
		double nearness = jump > 0 ? 1 - jump / 1024 : 1 + jump / 640;

		sum += (double)edge->count * (jump == 0 ? 1 : 0.1 * MAX(nearness, 0));
	}
	return sum;
}

static double best_score(const struct tsp_graph *graph, uint32_t *order, size_t fixed)
{
	double best = fixed == graph->blocks.count ? score(graph, order) : 0;

	for (size_t i = fixed; i < graph->blocks.count; i++) {
		uint32_t first = order[fixed], chosen = order[i];

		order[fixed] = chosen;
		order[i] = first;

		double found = best_score(graph, order, fixed + 1);

		best = MAX(best, found);
		order[i] = chosen;
		order[fixed] = first;
	}
	return best;
}

Test(ext_tsp, the_hot_side_of_a_diamond_falls_through)
{
	struct tsp_graph graph = new_graph(4, NULL);

	add_edge(&graph, 0, 1, 5);
	add_edge(&graph, 0, 2, 95);
	add_edge(&graph, 1, 3, 5);
	add_edge(&graph, 2, 3, 95);

	AUTO_VEC u32_vec order = ext_tsp_order(&graph);

	cr_assert_arr_eq(order.items, ((uint32_t[]){ 0, 2, 3, 1 }), 4 * sizeof(uint32_t));
	free_graph(&graph);
}

Test(ext_tsp, small_graphs_come_close_to_the_best_order)
{
	double found = 0, best = 0;

	for (unsigned round = 0, seed = 1; round < 200; round++) {
		struct tsp_graph graph = new_graph(7, &seed);
		AUTO_VEC u32_vec order = ext_tsp_order(&graph);

		found += score(&graph, order.items);
		best += best_score(&graph, (uint32_t[]){ 0, 1, 2, 3, 4, 5, 6 }, 1);
		free_graph(&graph);
	}
	cr_assert_geq(found, 0.98 * best);
}

Test(ext_tsp, a_large_graph_gives_each_block_once_and_the_entry_first)
{
	unsigned seed = 2;
	struct tsp_graph graph = new_graph(2000, &seed);
	AUTO_VEC u32_vec order = ext_tsp_order(&graph);
	AUTO_FREE bool *seen = NEW_ARRAY(bool, graph.blocks.count);

	cr_assert_eq(order.count, graph.blocks.count);
	cr_assert_eq(order.items[0], 0);
	VEC_FOR_EACH (block, &order) {
		cr_assert_not(seen[*block]);
		seen[*block] = true;
	}
	free_graph(&graph);
}
