/* Recursive balanced bisection: orders items so that the members of each group lie together. */
#pragma once

#include "utils/base/vec.h"

/* Item i's groups run from groups.items[starts.items[i]] to groups.items[starts.items[i + 1]]. */
struct memberships {
	u32_vec starts; /* one more than there are items */
	u32_vec groups;
	VEC(float) weights; /* one for each group */
};

void memberships_free(struct memberships *memberships);

/* Items that no group tells apart stay in the order of their numbers. */
u32_vec partition_order(const struct memberships *memberships);
