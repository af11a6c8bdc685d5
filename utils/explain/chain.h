/* Follows a wait to the thread that it waited for, that thread's wait to the next, and so on. */
#pragma once

#include "utils/explain/waits.h"

/* A thread's waits for one lock, as far as they lie in a stretch of time. */
struct delay {
	const struct wait *longest;
	uint64_t from, to; /* of that one */
	uint64_t total_ns;
	uint64_t count;
};

typedef VEC(struct delay) delay_vec;

/* Replaces `delays` with one for each lock, the longest first. */
void delays_suffered(const struct waits *waits, uint32_t task, uint64_t from, uint64_t to,
		     delay_vec *delays);
/* Likewise for other threads' waits, as far as they fall in this thread's holds of locks. */
void delays_caused(const struct waits *waits, uint32_t task, uint64_t from, uint64_t to,
		   delay_vec *delays);

struct chain_link {
	struct delay delay;
	/* The longest hold of the thread with the most time. Its tid is 0 if none is known. */
	struct hold blocker;
	uint64_t blocker_ns; /* in all its holds */
	uint64_t blocker_holds;
	struct hold last; /* which let the waiter go on */
	bool is_deadlock; /* the blocker is a waiter of this chain, and never lets go */
};

typedef VEC(struct chain_link) chain;

/* Replaces `links`. It goes on while a blocker spends a good part of its hold in a wait. */
void chain_follow(const struct waits *waits, struct delay first, chain *links);
