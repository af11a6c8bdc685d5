#include "utils/optimise/order/pages.h"

#include "utils/base/by_address.h"

/* Counts the distinct blocks of one size that a set of units touches. */
struct block_counter {
	uint64_t block_size;
	struct map last_visit; /* block -> the number of the last set that touched it */
	uint64_t visit;
};

static double count_blocks(struct block_counter *counter, const struct workload *workload,
			   const uint64_t *addresses, const u32_vec *units)
{
	uint64_t blocks = 0, bytes = 0;

	counter->visit++;
	VEC_FOR_EACH (index, units) {
		const struct unit *unit = &workload->units.items[*index];

		bytes += unit_footprint(unit);
		if (!addresses)
			continue;

		uint64_t last = (addresses[*index] + unit->size - 1) / counter->block_size;

		for (uint64_t block = addresses[*index] / counter->block_size; block <= last;
		     block++) {
			uint64_t *visit = map_at(&counter->last_visit, block);

			blocks += *visit != counter->visit;
			*visit = counter->visit;
		}
	}
	if (!addresses)
		blocks = ALIGN_UP(bytes, counter->block_size) / counter->block_size;
	return (double)blocks;
}

static void measure_blocks(const struct workload *workload, const uint64_t *addresses,
			   uint64_t block_size, double *each_run, double *all_runs)
{
	struct block_counter counter = { .block_size = block_size };
	AUTO_VEC u32_vec all = { 0 };
	double sum = 0, weight = 0;

	for (size_t i = 0; i < workload->units.count; i++)
		VEC_PUSH(&all, i);
	*all_runs = count_blocks(&counter, workload, addresses, &all);
	VEC_FOR_EACH (run, &workload->runs) {
		sum += run->weight * count_blocks(&counter, workload, addresses, &run->units);
		weight += run->weight;
	}
	*each_run = workload->runs.count ? sum / weight : *all_runs;
	map_free(&counter.last_visit);
}

/* `addresses` has one for each unit, or is NULL for perfect packing. */
static struct footprint measure(const struct workload *workload, const uint64_t *addresses)
{
	struct footprint result;

	measure_blocks(workload, addresses, CODE_PAGE_SIZE, &result.each_run.pages,
		       &result.all_runs.pages);
	measure_blocks(workload, addresses, FAULT_WINDOW_SIZE, &result.each_run.windows,
		       &result.all_runs.windows);
	return result;
}

struct footprint footprint_packed(const struct workload *workload)
{
	return measure(workload, NULL);
}

struct footprint footprint_today(const struct workload *workload)
{
	return footprint_with(workload, &(placement){ 0 });
}

static const struct elf_section *text_section(const struct workload *workload)
{
	return workload->build ? elf_file_section(workload->build->file, ".text") : NULL;
}

static uint64_t code_start(const struct workload *workload)
{
	const struct elf_section *text = text_section(workload);
	const struct elf_section *ordered =
		text ? elf_file_section(workload->build->file, ORDERED_SECTION) : NULL;

	if (text)
		return ordered ? MIN(ordered->address, text->address) : text->address;
	return workload->units.count ? workload->units.items[0].address : 0;
}

struct moved {
	uint64_t old_address;
	uint64_t new_address;
	uint64_t footprint;
};

/* The address of each unit. The caller frees them. */
static uint64_t *lay_out(const struct workload *workload, const placement *first)
{
	uint64_t *addresses = NEW_ARRAY(uint64_t, workload->units.count);
	AUTO_VEC VEC(struct moved) moves = { 0 };
	AUTO_MAP struct map is_placed = { 0 };
	uint64_t start = code_start(workload), next = start;

	VEC_FOR_EACH (unit, first) {
		/* What precedes .text, such as _init, has an output section of its own. */
		if (unit->address < start || (*map_at(&is_placed, unit->address))++)
			continue;

		uint64_t address = ALIGN_UP(next, unit->alignment);

		VEC_PUSH(&moves, { unit->address, address, unit_footprint(unit) });
		next = address + unit->size;
	}
	SORT_BY_ADDRESS(&moves);

	/* The rest makes room for all that moved, and closes up over the holes before it. */
	uint64_t shift = 0;
	size_t passed = 0;

	VEC_FOR_EACH (move, &moves)
		shift += move->footprint;
	for (size_t i = 0; i < workload->units.count; i++) {
		uint64_t address = workload->units.items[i].address;

		while (passed < moves.count && moves.items[passed].old_address < address)
			shift -= moves.items[passed++].footprint;
		if (passed < moves.count && moves.items[passed].old_address == address)
			addresses[i] = moves.items[passed].new_address;
		else
			addresses[i] = address < start ? address : address + shift;
	}
	return addresses;
}

struct footprint footprint_with(const struct workload *workload, const placement *first)
{
	AUTO_FREE uint64_t *addresses = lay_out(workload, first);

	return measure(workload, addresses);
}

u32_vec page_usage(const struct workload *workload, const placement *first)
{
	AUTO_FREE uint64_t *addresses = lay_out(workload, first);
	const struct elf_section *text = text_section(workload);
	uint64_t start = ALIGN_DOWN(code_start(workload), CODE_PAGE_SIZE);
	u32_vec used = { 0 };

	if (text)
		VEC_RESIZE(&used, ALIGN_UP(text->address + text->size - start, CODE_PAGE_SIZE) /
					  CODE_PAGE_SIZE);
	for (size_t i = 0; i < workload->units.count; i++) {
		uint64_t at = addresses[i] - start, end = at + workload->units.items[i].size;

		/* What lies outside .text has no place on the map. */
		while (addresses[i] >= start && at < end &&
		       at < (text ? used.count * CODE_PAGE_SIZE : 4 * GIB)) {
			size_t page = at / CODE_PAGE_SIZE;
			uint64_t next = MIN(end, (page + 1) * CODE_PAGE_SIZE);

			VEC_RESIZE(&used, MAX(used.count, page + 1));
			used.items[page] += next - at;
			at = next;
		}
	}
	return used;
}
