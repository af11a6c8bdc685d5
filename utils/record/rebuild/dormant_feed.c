#include "utils/record/rebuild/dormant_feed.h"

#include "utils/protocol/dormancy.h"

/* The entries have no time. They get the latest that they can have had, given what follows them. */
static uint64_t latest_time(const struct ring_cell *cells, size_t count, uint64_t until)
{
	for (size_t at = 0; at < count;) {
		struct ring_cell cell = read_cell(cells + at);

		if (cell.time && !is_dormant_entry(cells + at, count - at))
			return MIN(cell.time, until);
		at += cells_of(cell);
	}
	return until == UINT64_MAX ? 0 : until;
}

struct dormant_feed dormant_feed_start(const struct ring_cell *cells, size_t count,
				       const ring_cell_vec *taken_early, uint64_t until)
{
	struct dormant_feed feed = { cells, count, .time = latest_time(cells, count, until) };

	while (feed.taken < MIN(taken_early->count, count - 1) &&
	       !memcmp(cells + feed.taken, taken_early->items + feed.taken, DORMANT_SIZE))
		feed.taken += DORMANT_CELLS;
	return feed;
}

bool dormant_feed_next(struct dormant_feed *feed, struct ring_cell entry[DORMANT_CELLS])
{
	const struct ring_cell *cells = feed->cells + feed->taken;

	if (!is_dormant_entry(cells, feed->count - feed->taken))
		return false;
	entry[0] = read_cell(cells);
	entry[1] = read_cell(cells + 1);
	entry->time = feed->time;
	entry->code = entry->code == WITH_CALL(RING_DORMANT) ? WITH_CALL(RING_ENTER) :
							       WITH_CALL(RING_PAIRED_ENTER);
	feed->taken += DORMANT_CELLS;
	return true;
}
