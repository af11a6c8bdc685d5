#include "utils/optimise/trial/tally.h"

#include "utils/optimise/order/pages.h"
#include "utils/profile/count.h"

static void tally_functions(const struct profile *profile, uint32_t module,
			    const struct map *starts, struct tally *tally)
{
	for (size_t i = 0; i < profile->stats.count; i++) {
		const struct function *function = &profile->catalog->functions.items[i];
		uint64_t calls = profile->stats.items[i].calls;

		if (function->module != module || function->library || !calls)
			continue;
		count_add(&tally->calls, calls);
		tally->uncounted_functions += !map_find(starts, function->address);
	}
}

struct tally tally_module(const struct profile *profile, uint32_t module)
{
	AUTO_MAP struct map starts = { 0 }, start_by_end = { 0 }, pages = { 0 };
	struct tally tally = { 0 };

	VEC_FOR_EACH (block, &profile->blocks) {
		uint64_t end = block->address + MAX(block->size, 1);

		if (block->module != module || !block->count)
			continue;
		map_at(&starts, block->address);
		*map_at(&start_by_end, end) = block->address;
		for (uint64_t page = block->address / CODE_PAGE_SIZE; page * CODE_PAGE_SIZE < end;
		     page++)
			map_at(&pages, page);
		count_add(&tally.bytes, block->count * block->size);
	}
	tally.pages = pages.count;
	VEC_FOR_EACH (branch, &profile->branches) {
		const uint64_t *before = map_find(&start_by_end, branch->to);
		bool falls_through = before && *before <= branch->from && branch->from < branch->to;

		if (branch->module == module && !falls_through)
			count_add(&tally.taken_branches, branch->count);
	}
	tally_functions(profile, module, &starts, &tally);
	return tally;
}
