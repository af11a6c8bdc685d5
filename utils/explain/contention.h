/* Sums a trace's waits by lock, and within each by where it was held and where it was awaited. */
#pragma once

#include "utils/explain/waits.h"
#include "utils/trace/walk.h"

struct wait_sum {
	uint64_t total_ns;
	uint64_t count;
	uint64_t longest_ns;
};

struct site_sum {
	struct lock_site site;
	struct wait_sum sum;
};

typedef VEC(struct site_sum) site_sum_vec;

struct contended_lock {
	uint32_t lock;
	struct wait_sum sum;
	site_sum_vec holders; /* by where they let go; the most time first */
	site_sum_vec waiters;
	struct map holder_index, waiter_index;
};

typedef VEC(struct contended_lock) contention;

/*
 * The lock with the most time comes first. `limits` choose among the waiters by thread and time.
 * What a signalled thread then waits for its mutex counts for the mutex.
 */
contention contention_sum(const struct waits *waits, const struct walk_limits *limits,
			  uint64_t shortest_ns);
void contention_free(contention *locks);
#define AUTO_CONTENTION __attribute__((cleanup(contention_free)))
