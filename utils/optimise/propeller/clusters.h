/* Chooses and orders the hot blocks of each function that has an address map. */
#pragma once

#include "utils/optimise/counts/counts.h"

struct cluster {
	uint64_t address; /* of the function */
	u32_vec ids; /* of the blocks that ran, in ext-TSP order */
	uint32_t size; /* of those */
	bool has_cold_blocks;
};

typedef VEC(struct cluster) cluster_vec;

/* By address. The counts must have been fitted to a binary whose address map was loaded. */
cluster_vec clusters_from_counts(const struct counts *counts);
void clusters_free(cluster_vec *clusters);
