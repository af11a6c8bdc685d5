/* A comparison's costs by call path, for a differential flame graph. */
#pragma once

#include "utils/profile/compare/comparison.h"
#include "utils/profile/tree/call_tree.h"

struct path_cost {
	double before;
	double after;
};

struct compared_paths {
	/*
	 * A label is a row of the comparison, but for the root's. A node's total_ns is its width:
	 * the larger of its own two costs, plus the widths of its children.
	 */
	struct call_tree *tree;
	VEC(struct path_cost) own; /* by node */
	VEC(struct path_cost) total; /* the same with all below it */
	/*
	 * Only if every input has PROFILE_CONTEXTS. If not, each function is drawn once, with all
	 * of its cost, where comparison_main_callers() puts it.
	 */
	bool are_recorded;
};

struct compared_paths compared_paths_new(const struct run_comparison *comparison);
void compared_paths_free(struct compared_paths *paths);
#define AUTO_PATHS __attribute__((cleanup(compared_paths_free)))

/*
 * For each row, its caller on the likeliest path from an outermost function, or NO_INDEX.
 * Following them always ends. The caller frees the array.
 */
uint32_t *comparison_main_callers(const struct run_comparison *comparison);
