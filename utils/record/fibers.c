#include "utils/record/fibers.h"

#include "utils/base/ring.h"

struct parked_run {
	uint64_t range; /* that holds all of it, or 0 */
	size_t count;
	struct frame frames[];
};

static uint64_t range_name(const struct stack_range *range)
{
	return map_pair(1, range->start);
}

/* The number of ranges that start at or before the address. */
static size_t ranges_up_to(const struct fibers *fibers, uint32_t address)
{
	size_t low = 0, high = fibers->ranges.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (fibers->ranges.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t fibers_range_of(const struct fibers *fibers, uint32_t address)
{
	/* The last range may wrap around to the lowest addresses. */
	size_t count = ranges_up_to(fibers, address) ?: fibers->ranges.count;
	const struct stack_range *range = count ? &fibers->ranges.items[count - 1] : NULL;

	return range && address - range->start < range->size ? range_name(range) : 0;
}

static struct parked_run *run_at(const struct fibers *fibers, uint64_t key)
{
	const uint64_t *run = map_find(&fibers->parked, key);

	return run ? (struct parked_run *)(uintptr_t)*run : NULL;
}

static void unlist(struct fibers *fibers, const struct parked_run *run)
{
	for (size_t i = 0; i < run->count; i++) {
		if (run_at(fibers, run->frames[i].slot) == run)
			map_remove(&fibers->parked, run->frames[i].slot);
	}
	if (run->range)
		map_remove(&fibers->parked, run->range);
}

static void drop(struct fibers *fibers, struct parked_run *run)
{
	if (run)
		unlist(fibers, run);
	free(run);
}

void fibers_add_range(struct fibers *fibers, uint32_t start, uint32_t size)
{
	size_t first = ranges_up_to(fibers, start), count = fibers->ranges.count;

	first -= first && fibers_range_of(fibers, start);
	size_t end = first;

	for (;
	     end < count && fibers->ranges.items[end].start <= (uint64_t)start + size - (size > 0);
	     end++)
		drop(fibers, run_at(fibers, range_name(&fibers->ranges.items[end])));
	VEC_RESERVE(&fibers->ranges, count + 1);
	memmove(fibers->ranges.items + first + 1, fibers->ranges.items + end,
		(count - end) * sizeof(struct stack_range));
	fibers->ranges.items[first] = (struct stack_range){ start, size };
	fibers->ranges.count = count - (end - first) + 1;
}

static void list(struct fibers *fibers, uint64_t key, struct parked_run *run)
{
	struct parked_run *earlier = run_at(fibers, key);

	if (earlier != run)
		drop(fibers, earlier);
	*map_at(&fibers->parked, key) = (uintptr_t)run;
}

void fibers_park(struct fibers *fibers, const struct frame *frames, size_t count)
{
	if (!count)
		return;
	struct parked_run *run = allocate_zeroed(1, sizeof(*run) + count * sizeof(*frames));
	uint64_t range = fibers_range_of(fibers, frames[0].slot);
	bool is_listed = range && range == fibers_range_of(fibers, frames[count - 1].slot);

	if (is_listed) {
		run->range = range;
		list(fibers, range, run);
	}
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		if (frame->kind == LINK_ENTRY_ONLY && frame + 1 == frames + count)
			continue; /* such as the call that left the stack */
		run->frames[run->count++] = *frame;
		if (frame->kind == LINK_HIJACKED) {
			list(fibers, frame->slot, run);
			is_listed = true;
		}
	}
	if (!is_listed)
		free(run);
}

static void take(struct fibers *fibers, struct parked_run *run, size_t count, frame_vec *out)
{
	VEC_APPEND(out, run->frames, count);
	unlist(fibers, run);
	/* The rest may be another fiber's, which this one started. */
	fibers_park(fibers, run->frames + count, run->count - count);
	free(run);
}

bool fibers_take_frame(struct fibers *fibers, uint32_t slot, uint32_t link, frame_vec *out)
{
	struct parked_run *run = run_at(fibers, slot);

	for (size_t count = run ? run->count : 0; count; count--) {
		const struct frame *frame = &run->frames[count - 1];

		if (frame->slot != slot || frame->link != link || frame->kind != LINK_HIJACKED)
			continue;
		while (count < run->count && run->frames[count].kind == LINK_TAIL)
			count++;
		take(fibers, run, count, out);
		return true;
	}
	return false;
}

bool fibers_take_range(struct fibers *fibers, uint64_t range, uint32_t slot, frame_vec *out)
{
	struct parked_run *run = range ? run_at(fibers, range) : NULL;

	if (!run || !run->count || !is_above(run->frames[0].slot, slot))
		return false;
	take(fibers, run, run->count, out);
	return true;
}

void fibers_free(struct fibers *fibers)
{
	AUTO_VEC u64_vec keys = { 0 };

	MAP_FOR_EACH (entry, &fibers->parked)
		VEC_PUSH(&keys, entry->key);
	VEC_FOR_EACH (key, &keys)
		drop(fibers, run_at(fibers, *key));
	map_free(&fibers->parked);
	VEC_FREE(&fibers->ranges);
}
