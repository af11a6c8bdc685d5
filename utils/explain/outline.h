/* A call tree cut down to the few lines that say most. */
#pragma once

#include "utils/profile/tree/call_tree.h"

/* A run of calls in which each spends nearly all its time in the next. */
struct outline_row {
	uint32_t first, last; /* nodes */
	uint32_t depth; /* in the outline, from 0 */
};

typedef VEC(struct outline_row) outline;

/* At most `limit` rows of what lies below `root`: each before its callees, the longest first. */
outline outline_of(const struct call_tree *tree, uint32_t root, size_t limit);
