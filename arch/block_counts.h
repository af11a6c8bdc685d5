/* Turns counters back into branches, and sums what flows into each block. */
#pragma once

#include "arch/blocks.h"

struct counted_block {
	uint64_t address;
	uint64_t count;
	uint32_t size;
	uint64_t instructions; /* that ran in it; 0 if it is a function that ran in place */
};

struct block_counts {
	counted_branch_vec branches; /* those that were taken; one may be listed several times */
	VEC(struct counted_block) blocks; /* those that ran, by address */
};

/* Adds an edge of a lane to the branches, unless no indirect branch could make it. */
void block_counts_add_edge(struct block_counts *counts, struct block_map *map,
			   const struct blocks_edge *edge);
/*
 * After that, adds the branches that `counters` stand for, and the blocks. A function that ran in
 * place is one block, counted whenever a counted function entered it.
 */
void block_counts_finish(struct block_counts *counts, struct block_map *map,
			 const uint64_t *counters);
