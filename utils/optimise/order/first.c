/* Merges the processes' first calls, as if all ran at once, each as fast as its weight. */
#include <float.h>

#include "utils/base/sort.h"
#include "utils/optimise/order/algorithms.h"

struct turn {
	double time; /* when the first process gets to it */
	double weight; /* of all that run it, which breaks ties */
	double position;
};

static int compare_turns(const void *left, const void *right, void *context)
{
	uint32_t left_unit = *(const uint32_t *)left, right_unit = *(const uint32_t *)right;
	const struct turn *a = (struct turn *)context + left_unit;
	const struct turn *b = (struct turn *)context + right_unit;

	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	if (a->position != b->position)
		return COMPARE(a->position, b->position);
	return COMPARE(left_unit, right_unit);
}

u32_vec order_by_first_call(const struct workload *workload)
{
	AUTO_FREE struct turn *turns = NEW_ARRAY(struct turn, workload->units.count);

	/* What only processes outside the sample ran comes last. */
	for (size_t i = 0; i < workload->units.count; i++)
		turns[i] = (struct turn){ DBL_MAX, 0, workload->units.items[i].first_position };
	VEC_FOR_EACH (run, &workload->runs) {
		for (size_t i = 0; i < run->units.count; i++) {
			struct turn *turn = &turns[run->units.items[i]];

			turn->time = MIN(turn->time, (double)(i + 1) / run->weight);
			turn->weight += run->weight;
		}
	}
	return sorted_indices(workload->units.count, compare_turns, turns);
}
