/*
 * Compares two series of measurements that were taken in pairs.
 *
 * Timings have outliers and drift, so nothing is assumed of their distribution. Drift cancels
 * within a pair, and drawing lots for which goes first makes a pair's log ratio symmetric about 0
 * if the two are alike. That is all that Wilcoxon's signed-rank interval needs. It holds only if
 * the number of pairs was fixed before any was looked at.
 */
#pragma once

#include "utils/base/vec.h"

#define CONFIDENCE_PERCENT 99
/* With fewer, even pairs that all agree are not that sure. */
#define FEWEST_PAIRS 8
#define MOST_PAIRS 500

struct paired_ratio {
	double before, after; /* the medians */
	double ratio; /* of after to before, by Hodges and Lehmann */
	double low, high;
};

struct paired_ratio compare_pairs(const uint64_t *before, const uint64_t *after, size_t count);

enum change { CHANGE_LESS = -1, CHANGE_UNKNOWN, CHANGE_MORE };

/* Unknown if the interval holds 1, or the change is no more than two copies of a file may show. */
enum change paired_change(const struct paired_ratio *ratio);
