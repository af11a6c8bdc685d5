/*
 * Exact percentiles of each row's call times, without keeping the calls. The first look at them
 * makes a coarse histogram; each further look counts only inside the buckets that hold a wanted
 * rank. Two looks are usually enough.
 */
#pragma once

#include "utils/profile/summary.h"

/* A percentile is given in millionths: 990000 is p99. */
#define PERCENTILE_SCALE 1000000

struct percentile_search;

struct percentile_search *percentile_search_new(const uint32_t *percentiles, size_t count);
void percentile_search_free(struct percentile_search *search);
DEFINE_AUTO(percentile_search_free, struct percentile_search *)

struct call_observer *percentile_search_observer(struct percentile_search *search);
/* Call it after the observer has seen every call. If it is true, show them all again. */
bool percentile_search_continues(struct percentile_search *search);
/* Whether the observer saw any call of the row. */
bool percentile_search_has_row(const struct percentile_search *search, uint32_t row);
/* The shortest time that the `which`th percentile of the row's calls do not exceed. */
uint64_t percentile_search_result(const struct percentile_search *search, uint32_t row,
				  size_t which);
