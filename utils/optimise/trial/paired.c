#include "utils/optimise/trial/paired.h"

#include <assert.h>
#include <math.h>

/* Where a file's pages happen to lie moves its time by this much, and no number of runs evens it.
 */
#define SMALLEST_CHANGE 0.01

typedef VEC(double) double_vec;

static int compare_doubles(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static double sort_for_median(double_vec *values)
{
	VEC_SORT(values, compare_doubles);
	return (values->items[(values->count - 1) / 2] + values->items[values->count / 2]) / 2;
}

static double median(const uint64_t *values, size_t count)
{
	AUTO_VEC double_vec copy = { 0 };

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&copy, (double)values[i]);
	return sort_for_median(&copy);
}

/* The largest sum of ranks that tossed coins reach, or stay under, too seldom to be believed. */
static size_t critical_rank_sum(size_t count)
{
	const double tail = (100 - CONFIDENCE_PERCENT) / 200.0;
	size_t middle = count * (count + 1) / 4, sum = 0;
	AUTO_FREE double *chances = NEW_ARRAY(double, middle + 1);

	chances[0] = 1;
	for (size_t rank = 1; rank <= count; rank++) {
		for (size_t i = middle + 1; i--;)
			chances[i] = (chances[i] + (i >= rank ? chances[i - rank] : 0)) / 2;
	}
	double below = chances[0];

	while (below + chances[sum + 1] <= tail)
		below += chances[++sum];
	return sum;
}

struct paired_ratio compare_pairs(const uint64_t *before, const uint64_t *after, size_t count)
{
	AUTO_FREE double *logs = NEW_ARRAY(double, count);
	AUTO_VEC double_vec averages = { 0 };

	assert(count >= FEWEST_PAIRS && count <= MOST_PAIRS);
	for (size_t i = 0; i < count; i++) {
		logs[i] = log((double)MAX(after[i], 1) / (double)MAX(before[i], 1));
		for (size_t j = 0; j <= i; j++)
			VEC_PUSH(&averages, (logs[i] + logs[j]) / 2);
	}
	double middle = sort_for_median(&averages);
	size_t outside = critical_rank_sum(count);

	return (struct paired_ratio){
		.before = median(before, count),
		.after = median(after, count),
		.ratio = exp(middle),
		.low = exp(averages.items[outside]),
		.high = exp(averages.items[averages.count - 1 - outside]),
	};
}

enum change paired_change(const struct paired_ratio *ratio)
{
	if (fabs(ratio->ratio - 1) < SMALLEST_CHANGE)
		return CHANGE_UNKNOWN;
	return ratio->high < 1 ? CHANGE_LESS : ratio->low > 1 ? CHANGE_MORE : CHANGE_UNKNOWN;
}
