/* Runs of units that are to lie side by side. At first each unit is a chain of its own number. */
#pragma once

#include "utils/optimise/order/workload.h"

struct chain {
	u32_vec units; /* empty once it has been joined to another */
	double size;
	double calls;
};

struct chains {
	struct chain *items;
	size_t count;
	uint32_t *chain_of; /* for each unit */
	double *offset_of; /* of each unit in its chain */
};

struct chains chains_new(const struct workload *workload);

/* Puts `other` after `kept`, or before it. The result has the number of `kept`. */
void chains_join(struct chains *chains, uint32_t kept, uint32_t other, bool other_goes_first);

/* The units of all chains, the most calls for each byte first. Frees the chains. */
u32_vec chains_finish(struct chains *chains);

static inline double chain_density(const struct chain *chain)
{
	return chain->calls / chain->size;
}
