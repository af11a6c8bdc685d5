/*
 * Orders basic blocks for the extended travelling salesman score of Newell and Pupyrev, "Improved
 * Basic Block Reordering" (arXiv 1809.04676): a fall-through earns its count, and a short jump up
 * to a tenth of it.
 */
#pragma once

#include "utils/base/vec.h"

struct tsp_block {
	uint32_t size;
	uint64_t count;
};

struct tsp_edge {
	uint32_t from;
	uint32_t to;
	uint64_t count;
};

struct tsp_graph {
	VEC(struct tsp_block) blocks; /* the first is the entry */
	VEC(struct tsp_edge) edges;
};

/* Every block once, the entry first. The same graph gives the same order. */
u32_vec ext_tsp_order(const struct tsp_graph *graph);
