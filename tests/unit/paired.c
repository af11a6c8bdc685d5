#include "utils/optimise/trial/paired.h"

#include <criterion/criterion.h>
#include <math.h>

static double uniform(unsigned *seed)
{
	return (rand_r(seed) + 0.5) / (RAND_MAX + 1.0);
}

/* A machine that drifts by a half, and now and then stalls a run; the second of a pair is warmer.
 */
static struct paired_ratio simulate(double ratio, size_t count, unsigned *seed)
{
	uint64_t times[2][MOST_PAIRS];

	for (size_t i = 0; i < count; i++) {
		double drift = 1.25 + 0.25 * sin((double)i / 3);
		int first = rand_r(seed) % 2;

		for (int side = 0; side < 2; side++) {
			double noise = 1 - 0.05 * log(uniform(seed));

			noise *= (uniform(seed) < 0.05 ? 3 : 1) * (side == first ? 1.03 : 1);
			times[side][i] = (uint64_t)(1e9 * drift * noise * (side ? ratio : 1));
		}
	}
	return compare_pairs(times[0], times[1], count);
}

Test(paired, the_interval_holds_the_truth_as_often_as_it_says)
{
	static const size_t counts[] = { FEWEST_PAIRS, 12, 40 };
	unsigned seed = 1;

	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		int misses = 0, false_claims = 0;

		for (int trial = 0; trial < 1000; trial++) {
			struct paired_ratio gain = simulate(0.9, counts[i], &seed);
			struct paired_ratio none = simulate(1, counts[i], &seed);

			misses += gain.low > 0.9 || gain.high < 0.9;
			false_claims += paired_change(&none) != CHANGE_UNKNOWN;
		}
		cr_assert(misses >= 1 && misses <= 20, "%d misses in %zu pairs", misses, counts[i]);
		cr_assert_leq(false_claims, 20);
	}
}

Test(paired, a_gain_shows_through_drift_and_stalls)
{
	unsigned seed = 2;

	for (int trial = 0; trial < 10; trial++) {
		struct paired_ratio gain = simulate(0.95, 200, &seed);

		cr_assert_eq(paired_change(&gain), CHANGE_LESS);
		cr_assert_float_eq(gain.ratio, 0.95, 0.02);
	}
}

/* The tables for a two-sided 1% give 0 for 8 pairs, 3 for 10 and 37 for 20. */
Test(paired, the_ends_are_those_of_wilcoxons_table)
{
	static const size_t table[][2] = { { 8, 0 }, { 10, 3 }, { 20, 37 } };

	for (size_t row = 0; row < COUNT_OF(table); row++) {
		size_t count = table[row][0], below = 0;
		uint64_t before[20], after[20];
		unsigned seed = 3;

		for (size_t i = 0; i < count; i++) {
			before[i] = 1000000;
			after[i] = 1000000 + rand_r(&seed) % 1000000;
		}
		double low = compare_pairs(before, after, count).low;

		for (size_t i = 0; i < count; i++)
			for (size_t j = 0; j <= i; j++)
				below += sqrt((double)(after[i] * after[j])) / 1e6 < low - 1e-12;
		cr_assert_eq(below, table[row][1]);
	}
}

Test(paired, a_steady_half_percent_is_no_gain)
{
	uint64_t before[MOST_PAIRS], after[MOST_PAIRS];

	for (size_t i = 0; i < MOST_PAIRS; i++) {
		before[i] = 1000;
		after[i] = 995;
	}
	struct paired_ratio ratio = compare_pairs(before, after, MOST_PAIRS);

	cr_assert_lt(ratio.high, 1);
	cr_assert_eq(paired_change(&ratio), CHANGE_UNKNOWN);
}
