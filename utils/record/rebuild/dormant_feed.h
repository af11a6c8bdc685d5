/*
 * Hands a stream the entries that dormant hooks have deferred, as ordinary ones: see
 * utils/protocol/dormancy.h.
 */
#pragma once

#include "utils/record/rebuild/stack_state.h"

#define DORMANT_CELLS 2

typedef VEC(struct ring_cell) ring_cell_vec;

struct dormant_feed {
	const struct ring_cell *cells;
	size_t count;
	size_t taken; /* cells */
	uint64_t time; /* that the entries get */
};

static inline bool is_dormant_entry(const struct ring_cell *cells, size_t count)
{
	uint32_t code = count >= DORMANT_CELLS ? read_cell(cells).code : 0;

	return code == WITH_CALL(RING_DORMANT) || code == WITH_CALL(RING_DORMANT_PAIRED);
}

/*
 * For cells that start with such an entry. It passes over those that `taken_early` starts with too.
 * No entry is later than `until`, which is UINT64_MAX if that is not known.
 */
struct dormant_feed dormant_feed_start(const struct ring_cell *cells, size_t count,
				       const ring_cell_vec *taken_early, uint64_t until);
/* False at the first cell that is something else. */
bool dormant_feed_next(struct dormant_feed *feed, struct ring_cell entry[DORMANT_CELLS]);
