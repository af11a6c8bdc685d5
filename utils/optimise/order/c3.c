/* Takes the functions from hot to cold, and puts each one's chain after its heaviest caller's. */
#include "utils/base/sort.h"
#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/order/chains.h"

#define CHAIN_SIZE_LIMIT (1.0 * MIB)
/* A join may thin out the caller's chain by this factor at most. */
#define DENSITY_LOSS_LIMIT 8
/* A caller with less than this share of the calls says little about where the callee belongs. */
#define LEAST_CALLER_SHARE 0.1

static bool may_join(const struct chain *caller, const struct chain *callee)
{
	double size = caller->size + callee->size;

	return size <= CHAIN_SIZE_LIMIT &&
	       (caller->calls + callee->calls) / size * DENSITY_LOSS_LIMIT >= chain_density(caller);
}

u32_vec order_by_c3(const struct workload *workload)
{
	struct chains chains = chains_new(workload);
	AUTO_FREE struct unit_call *heaviest = NEW_ARRAY(struct unit_call, chains.count);
	AUTO_FREE double *incoming = NEW_ARRAY(double, chains.count);
	AUTO_FREE double *keys = NEW_ARRAY(double, chains.count);

	VEC_FOR_EACH (call, &workload->calls) {
		incoming[call->callee] += (double)call->count;
		if (call->count > heaviest[call->callee].count)
			heaviest[call->callee] = *call;
	}
	for (size_t i = 0; i < chains.count; i++)
		keys[i] = -chain_density(&chains.items[i]);

	AUTO_VEC u32_vec hottest_first = indices_by_key(keys, chains.count);

	VEC_FOR_EACH (unit, &hottest_first) {
		const struct unit_call *call = &heaviest[*unit];
		uint32_t caller = chains.chain_of[call->caller], callee = chains.chain_of[*unit];

		if ((double)call->count > incoming[*unit] * LEAST_CALLER_SHARE &&
		    caller != callee && may_join(&chains.items[caller], &chains.items[callee]))
			chains_join(&chains, caller, callee, false);
	}
	return chains_finish(&chains);
}
