#include "utils/optimise/order/ranking.h"

static bool is_better(struct ranked a, struct ranked b)
{
	return a.merit != b.merit ? a.merit > b.merit : a.item < b.item;
}

static void put(struct ranking *ranking, size_t place, struct ranked entry)
{
	ranking->heap.items[place] = entry;
	ranking->positions.items[entry.item] = place + 1;
}

/* Puts `entry` at the vacant `place`, or above or below it. */
static void settle(struct ranking *ranking, size_t place, struct ranked entry)
{
	const struct ranked *heap = ranking->heap.items;

	while (place && is_better(entry, heap[(place - 1) / 2])) {
		put(ranking, place, heap[(place - 1) / 2]);
		place = (place - 1) / 2;
	}
	for (size_t child; (child = 2 * place + 1) < ranking->heap.count; place = child) {
		if (child + 1 < ranking->heap.count && is_better(heap[child + 1], heap[child]))
			child++;
		if (!is_better(heap[child], entry))
			break;
		put(ranking, place, heap[child]);
	}
	put(ranking, place, entry);
}

void ranking_set(struct ranking *ranking, uint32_t item, double merit)
{
	if (item >= ranking->positions.count)
		VEC_RESIZE(&ranking->positions, item + 1);

	size_t position = ranking->positions.items[item];

	if (!position) {
		position = ranking->heap.count + 1;
		VEC_RESIZE(&ranking->heap, position);
	}
	settle(ranking, position - 1, (struct ranked){ merit, item });
}

void ranking_remove(struct ranking *ranking, uint32_t item)
{
	size_t position = item < ranking->positions.count ? ranking->positions.items[item] : 0;

	if (!position)
		return;

	struct ranked last = VEC_POP(&ranking->heap);

	ranking->positions.items[item] = 0;
	if (last.item != item)
		settle(ranking, position - 1, last);
}

bool ranking_take(struct ranking *ranking, uint32_t *item)
{
	if (!ranking->heap.count)
		return false;
	*item = ranking->heap.items[0].item;
	ranking_remove(ranking, *item);
	return true;
}

void ranking_free(struct ranking *ranking)
{
	VEC_FREE(&ranking->heap);
	VEC_FREE(&ranking->positions);
}
