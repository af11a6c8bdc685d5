/* For outputs with a budget: finds the duration below which calls must go. */
#pragma once

#include "utils/base/printer.h"
#include "utils/trace/selection.h"

/* A histogram with 32 buckets for each power of two. */
#define DURATION_BUCKET_BITS 5
#define DURATION_BUCKETS ((65 - DURATION_BUCKET_BITS) << DURATION_BUCKET_BITS)

struct durations {
	uint64_t counts[DURATION_BUCKETS];
};

/* `count` may be a weight, such as a size. */
void durations_add(struct durations *durations, uint64_t ns, uint64_t count);
/* Adds every frame of the selection. */
struct error *durations_add_frames(struct durations *durations, struct selection *selection);

/* The lowest bucket edge with at most `limit` durations at or above it; 0 if all fit. */
uint64_t durations_cutoff_ns(const struct durations *durations, uint64_t limit);
/* "1.216 us", for a sentence. */
struct number_text cutoff_text(uint64_t ns);
/* `ns` is a bucket edge. */
uint64_t durations_at_least(const struct durations *durations, uint64_t ns);
