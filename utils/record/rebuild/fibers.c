#include "utils/record/rebuild/fibers.h"

#define PAGE_BITS 12

struct parked_run {
	uint64_t range; /* that holds all of it, or 0 */
	uint64_t page; /* where a guessed range was left, or 0 */
	size_t count;
	struct frame frames[];
};

static uint64_t range_name(const struct stack_range *range)
{
	return map_pair(1, range->start);
}

static uint64_t page_name(uint32_t address)
{
	return map_pair(3, address >> PAGE_BITS);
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
	if (run->page && run_at(fibers, run->page) == run)
		map_remove(&fibers->parked, run->page);
}

static void drop(struct fibers *fibers, struct parked_run *run)
{
	if (run)
		unlist(fibers, run);
	free(run);
}

void fibers_forget(struct fibers *fibers, uint64_t range)
{
	drop(fibers, run_at(fibers, range));
}

void fibers_add_range(struct fibers *fibers, uint32_t start, uint32_t size)
{
	size_t first = ranges_up_to(fibers, start), count = fibers->ranges.count;

	first -= first && fibers_range_of(fibers, start);
	size_t end = first;

	for (;
	     end < count && fibers->ranges.items[end].start <= (uint64_t)start + size - (size > 0);
	     end++)
		fibers_forget(fibers, range_name(&fibers->ranges.items[end]));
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

void fibers_park(struct fibers *fibers, uint64_t range, const struct frame *frames, size_t count)
{
	if (!count)
		return;
	struct parked_run *run = allocate_zeroed(1, sizeof(*run) + count * sizeof(*frames));
	bool is_listed = range;

	run->range = range;
	if (range)
		list(fibers, range, run);
	if (range_is_guessed(range)) {
		/* Small stacks may share the page, so this drops no other run. */
		run->page = page_name(frames[count - 1].slot);
		*map_at(&fibers->parked, run->page) = (uintptr_t)run;
	}
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		if ((frame->flags & FRAME_MAY_END_UNSEEN) && frame + 1 == frames + count)
			continue; /* such as the call that left the stack */
		run->frames[run->count++] = *frame;
		if (frame->kind == FRAME_CALL) {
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
	fibers_park(fibers, 0, run->frames + count, run->count - count);
	free(run);
}

uint64_t fibers_take_frame(struct fibers *fibers, uint32_t slot, uint32_t return_address,
			   frame_vec *out)
{
	struct parked_run *run = run_at(fibers, slot);

	for (size_t count = run ? run->count : 0; count; count--) {
		const struct frame *frame = &run->frames[count - 1];

		if (frame->slot != slot || frame->kind != FRAME_CALL ||
		    (return_address && frame->return_address != return_address))
			continue;
		while (count < run->count && run->frames[count].kind == FRAME_TAIL_CALL)
			count++;
		uint64_t range = run->range ?: guessed_range(run->frames[0].slot);

		take(fibers, run, count, out);
		return range;
	}
	return 0;
}

bool fibers_take_range(struct fibers *fibers, uint64_t range, uint32_t slot, frame_vec *out)
{
	struct parked_run *run = range ? run_at(fibers, range) : NULL;

	if (!run || !run->count || !is_above(run->frames[0].slot, slot))
		return false;
	take(fibers, run, run->count, out);
	return true;
}

uint64_t fibers_range_parked_near(const struct fibers *fibers, uint32_t slot)
{
	static const int32_t pages[] = { 0, 1, -1 };

	for (size_t i = 0; i < COUNT_OF(pages) && fibers->parked.count; i++) {
		const struct parked_run *run =
			run_at(fibers, page_name(slot + ((uint32_t)pages[i] << PAGE_BITS)));

		if (run && run->count && is_above(run->frames[0].slot, slot))
			return run->range;
	}
	return 0;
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
