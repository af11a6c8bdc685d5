/*
 * A process that has got some way has touched a prefix of its first-call sequence. So the prefixes
 * of doubling length, of every sequence, are the groups to keep together.
 */
#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/order/partition.h"

/* The shortest prefix, of those with 1, 2, 4... functions, that holds this position. */
static unsigned first_prefix(size_t position)
{
	return position ? 64 - __builtin_clzll(position) : 0;
}

static struct memberships prefix_memberships(const struct workload *workload,
					     const uint32_t *item_of)
{
	struct memberships memberships = { 0 };
	double heaviest = 0;

	VEC_RESIZE(&memberships.starts, workload->units.count + 1);

	uint32_t *starts = memberships.starts.items;

	VEC_FOR_EACH (run, &workload->runs) {
		unsigned prefixes = first_prefix(run->units.count - 1) + 1;

		heaviest = MAX(heaviest, run->weight);
		for (size_t i = 0; i < run->units.count; i++)
			starts[item_of[run->units.items[i]]] += prefixes - first_prefix(i);
	}
	for (size_t i = 0; i < workload->units.count; i++)
		starts[i + 1] += starts[i];

	/* Each start is now its item's end, and moves down as the item's groups are filled in. */
	VEC_RESIZE(&memberships.groups, starts[workload->units.count]);
	VEC_FOR_EACH (run, &workload->runs) {
		unsigned prefixes = first_prefix(run->units.count - 1) + 1;

		for (size_t i = 0; i < run->units.count; i++)
			for (unsigned prefix = first_prefix(i); prefix < prefixes; prefix++)
				memberships.groups.items[--starts[item_of[run->units.items[i]]]] =
					memberships.weights.count + prefix;
		for (unsigned prefix = 0; prefix < prefixes; prefix++)
			VEC_PUSH(&memberships.weights, (float)(run->weight / heaviest));
	}
	return memberships;
}

u32_vec order_by_bp(const struct workload *workload)
{
	AUTO_VEC u32_vec initial = order_by_first_call(workload);
	AUTO_FREE uint32_t *item_of = NEW_ARRAY(uint32_t, initial.count);

	for (size_t i = 0; i < initial.count; i++)
		item_of[initial.items[i]] = i;

	struct memberships memberships = prefix_memberships(workload, item_of);
	u32_vec order = partition_order(&memberships);

	memberships_free(&memberships);
	VEC_FOR_EACH (item, &order)
		*item = initial.items[*item];
	return order;
}
