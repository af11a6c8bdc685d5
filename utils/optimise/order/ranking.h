/* A priority queue of small numbers, whose merits can change. A zeroed one is empty. */
#pragma once

#include "utils/base/vec.h"

struct ranked {
	double merit;
	uint32_t item;
};

struct ranking {
	VEC(struct ranked) heap;
	u32_vec positions; /* for each item: 1 + its place in the heap, or 0 */
};

/* Adds the item, or changes its merit. */
void ranking_set(struct ranking *ranking, uint32_t item, double merit);
/* Does nothing if the item is not there. */
void ranking_remove(struct ranking *ranking, uint32_t item);
/* Removes the item of the highest merit; of equals, the lowest. False if there is none. */
bool ranking_take(struct ranking *ranking, uint32_t *item);
void ranking_free(struct ranking *ranking);
