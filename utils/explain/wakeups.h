/* Who ended each wait and when, for drawing arrows between threads. */
#pragma once

#include "utils/explain/waits.h"

struct wakeup_end {
	uint64_t time;
	uint32_t task;
	uint32_t wait; /* an index into waits.all, which the two ends share */
	uint32_t lock;
	bool is_waker; /* else it is the waiter going on, which is later */
};

typedef VEC(struct wakeup_end) wakeup_end_vec;

/* Both ends of each wake-up, by task and then by time. `limits` have to admit both. */
wakeup_end_vec wakeups_list(const struct waits *waits, const struct walk_limits *limits,
			    uint64_t shortest_ns);
