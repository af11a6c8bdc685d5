#include "utils/record/rebuild/throttled_feed.h"

#include "utils/protocol/counters.h"

#define ENTRY_CELLS 2

static bool is_deferred(const struct ring_cell *cell)
{
	return read_cell(cell).code == WITH_CALL(RING_DEFERRED);
}

/* Deferred entries are taken to have begun just before the event that published them. */
static uint64_t time_of_publishing(const struct ring_cell *cells, size_t count, uint64_t now)
{
	size_t at = 0;

	while (at < count && is_deferred(&cells[at]))
		at += ENTRY_CELLS;
	return at < count ? read_cell(&cells[at]).time : now;
}

struct cell_offer throttled_feed_offer(struct throttled_feed *feed, const struct ring_cell *cells,
				       uint64_t now, size_t limit)
{
	size_t at = (size_t)(cells - feed->first), count = feed->count - at;
	bool follows_deferred = feed->is_deferred;

	feed->is_deferred = count >= ENTRY_CELLS && is_deferred(cells);
	if (feed->is_deferred) {
		struct ring_cell deferred = read_cell(cells);

		feed->key = deferred.time;
		feed->entry[0] = (struct ring_cell){
			follows_deferred ? now : time_of_publishing(cells, count, now),
			WITH_CALL(RING_ENTER), deferred.slot & ~(uint32_t)DEFERRED_TAIL_MARK
		};
		feed->entry[1] = read_cell(cells + 1);
		return (struct cell_offer){ feed->entry, ENTRY_CELLS, ENTRY_CELLS };
	}
	if (at >= feed->scanned)
		feed->scanned = at + counters_scan(feed->counters, cells, MIN(count, limit),
						   &feed->has_candidate);
	return (struct cell_offer){ cells, MIN(MAX(feed->scanned - at, ENTRY_CELLS), count),
				    count };
}

void throttled_feed_consider(struct throttled_feed *feed, const struct ring_cell *end,
			     struct call_stack *stack)
{
	if (feed->is_deferred || !feed->has_candidate || end != feed->first + feed->scanned)
		return;
	const struct ring_cell *entry = end - ENTRY_CELLS;

	counters_consider(feed->counters, stack, entry,
			  entry - feed->first >= ENTRY_CELLS ? entry - ENTRY_CELLS : NULL);
}

size_t throttled_feed_settle(struct throttled_feed *feed, size_t taken)
{
	if (!feed->is_deferred || !taken)
		return taken;
	counters_take_back(feed->counters, feed->key);
	return ENTRY_CELLS;
}
