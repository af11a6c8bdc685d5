/*
 * Hands the cells of a throttled ring to a stream piece by piece: a deferred entry as an ordinary
 * one, and the rest up to each entry that may deserve a counter.
 */
#pragma once

#include "utils/record/rebuild/counters.h"

/* Set the first three fields, and zero the rest. */
struct throttled_feed {
	struct counters *counters;
	const struct ring_cell *first;
	size_t count;

	size_t scanned;
	bool has_candidate; /* just before that */
	bool is_deferred; /* the last offer */
	uint64_t key; /* its own, if so */
	struct ring_cell entry[2]; /* and what stood in for it */
};

/* Events are to be taken from the first `event_count` of the cells, and anything else from all. */
struct cell_offer {
	const struct ring_cell *cells;
	size_t event_count, count;
};

/* `now` is the time of the task's last event. It looks no more than `limit` cells ahead. */
struct cell_offer throttled_feed_offer(struct throttled_feed *feed, const struct ring_cell *cells,
				       uint64_t now, size_t limit);
/* The stack has taken the events up to `end`. */
void throttled_feed_consider(struct throttled_feed *feed, const struct ring_cell *end,
			     struct call_stack *stack);
/* Gives the number of the ring's cells that `taken` of the offer stand for. */
size_t throttled_feed_settle(struct throttled_feed *feed, size_t taken);
