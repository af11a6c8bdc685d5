#include "utils/optimise/order/chains.h"

#include "utils/base/sort.h"

struct chains chains_new(const struct workload *workload)
{
	size_t count = workload->units.count;
	struct chains chains = {
		.items = NEW_ARRAY(struct chain, count),
		.count = count,
		.chain_of = NEW_ARRAY(uint32_t, count),
		.offset_of = NEW_ARRAY(double, count),
	};

	for (size_t i = 0; i < count; i++) {
		VEC_PUSH(&chains.items[i].units, i);
		chains.items[i].size = unit_footprint(&workload->units.items[i]);
		chains.items[i].calls = (double)workload->units.items[i].calls;
		chains.chain_of[i] = i;
	}
	return chains;
}

void chains_join(struct chains *chains, uint32_t kept, uint32_t other, bool other_goes_first)
{
	struct chain front = chains->items[other_goes_first ? other : kept];
	struct chain back = chains->items[other_goes_first ? kept : other];

	VEC_FOR_EACH (unit, &chains->items[other].units)
		chains->chain_of[*unit] = kept;
	VEC_FOR_EACH (unit, &back.units)
		chains->offset_of[*unit] += front.size;
	VEC_APPEND(&front.units, back.units.items, back.units.count);
	VEC_FREE(&back.units);
	front.size += back.size;
	front.calls += back.calls;
	chains->items[kept] = front;
	chains->items[other] = (struct chain){ .size = 1 };
}

u32_vec chains_finish(struct chains *chains)
{
	AUTO_FREE double *keys = NEW_ARRAY(double, chains->count);
	u32_vec order = { 0 };

	for (size_t i = 0; i < chains->count; i++)
		keys[i] = -chain_density(&chains->items[i]);

	AUTO_VEC u32_vec by_density = indices_by_key(keys, chains->count);

	VEC_FOR_EACH (index, &by_density) {
		struct chain *chain = &chains->items[*index];

		VEC_APPEND(&order, chain->units.items, chain->units.count);
		VEC_FREE(&chain->units);
	}
	free(chains->items);
	free(chains->chain_of);
	free(chains->offset_of);
	return order;
}
