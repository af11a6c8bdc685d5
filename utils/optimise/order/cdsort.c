/*
 * Repeatedly joins the two chains whose joining gains most. A call gains by being short. A join
 * also gains or loses by how it changes the misses expected in a small cache, which keeps hot code
 * from being diluted with cold.
 */
#include <math.h>

#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/order/chains.h"
#include "utils/optimise/order/ranking.h"

#define CACHE_ENTRY_SIZE 2048.0
#define CACHE_ENTRIES_LOG2 4
#define MISS_WEIGHT 0.25
/* Every join reweighs all links of the chain, so this bounds the time. */
#define CHAIN_UNIT_LIMIT 256

/* The calls between two chains, in both directions. */
struct link {
	uint32_t ends[2];
	uint32_t first_call; /* a list through sorter.next_call; NO_INDEX once the link is gone */
	uint32_t last_call;
	bool is_reversed; /* ends[1] had better go first */
};

struct sorter {
	const struct workload *workload;
	struct chains chains;
	VEC(struct link) links;
	u32_vec *links_of; /* for each chain; may name links that are gone */
	uint32_t *next_call;
	/* Scratch, for each chain: 1 + its link to the chain being joined, or 0. */
	uint32_t *link_to;
	struct ranking ranking;
	double total_calls;
};

/* The distance to the power of -1/4. Square roots round the same everywhere, unlike pow(). */
static double closeness(double distance)
{
	return 1 / sqrt(sqrt(fmax(fabs(distance), 1)));
}

/* A call misses if none of the last few calls went to the same cache entry. */
static double expected_misses(const struct sorter *sorter, double calls, double size)
{
	double chance = fmax(0, 1 - calls / size * CACHE_ENTRY_SIZE / sorter->total_calls);

	for (int i = 0; i < CACHE_ENTRIES_LOG2; i++)
		chance *= chance;
	return calls * chance;
}

static double misses_saved(const struct sorter *sorter, const struct chain *a,
			   const struct chain *b)
{
	return expected_misses(sorter, a->calls, a->size) +
	       expected_misses(sorter, b->calls, b->size) -
	       expected_misses(sorter, a->calls + b->calls, a->size + b->size);
}

static void weigh_link(struct sorter *sorter, uint32_t index)
{
	struct link *link = &sorter->links.items[index];
	const struct chains *chains = &sorter->chains;
	const struct chain *a = &chains->items[link->ends[0]], *b = &chains->items[link->ends[1]];
	double forward = 0, reversed = 0;

	if (a->units.count + b->units.count > CHAIN_UNIT_LIMIT) {
		ranking_remove(&sorter->ranking, index);
		return;
	}
	for (uint32_t i = link->first_call; i != NO_INDEX; i = sorter->next_call[i]) {
		const struct unit_call *call = &sorter->workload->calls.items[i];
		double site = chains->offset_of[call->caller] + call->offset;
		double target = chains->offset_of[call->callee];
		/* How much further into b than into a the call's two ends lie. */
		double lead = chains->chain_of[call->caller] == link->ends[0] ? target - site :
										site - target;

		forward += (double)call->count * closeness(a->size + lead);
		reversed += (double)call->count * closeness(b->size - lead);
	}
	link->is_reversed = reversed > forward;

	double gain = fmax(forward, reversed) + MISS_WEIGHT * misses_saved(sorter, a, b);

	/* Small chains go first: they can still be placed next to anything. */
	if (gain > 0)
		ranking_set(&sorter->ranking, index, gain / fmin(a->size, b->size));
	else
		ranking_remove(&sorter->ranking, index);
}

static void append_calls(struct sorter *sorter, struct link *link, uint32_t first, uint32_t last)
{
	sorter->next_call[link->last_call] = first;
	link->last_call = last;
}

static void make_links(struct sorter *sorter)
{
	AUTO_MAP struct map numbers = { 0 };

	for (size_t i = 0; i < sorter->workload->calls.count; i++) {
		const struct unit_call *call = &sorter->workload->calls.items[i];
		uint64_t *number = map_at(&numbers, map_pair(MIN(call->caller, call->callee),
							     MAX(call->caller, call->callee)));

		sorter->next_call[i] = NO_INDEX;
		if (*number) {
			append_calls(sorter, &sorter->links.items[*number - 1], i, i);
			continue;
		}
		VEC_PUSH(&sorter->links_of[call->caller], sorter->links.count);
		VEC_PUSH(&sorter->links_of[call->callee], sorter->links.count);
		VEC_PUSH(&sorter->links, { { call->caller, call->callee }, i, i, false });
		*number = sorter->links.count;
	}
}

static void drop_link(struct sorter *sorter, uint32_t index)
{
	sorter->links.items[index].first_call = NO_INDEX;
	ranking_remove(&sorter->ranking, index);
}

/* Makes the links of `from` those of `kept`, adding each to `joined` unless it has a twin there. */
static void take_links(struct sorter *sorter, uint32_t from, uint32_t kept, u32_vec *joined)
{
	VEC_FOR_EACH (index, &sorter->links_of[from]) {
		struct link *link = &sorter->links.items[*index];

		if (link->first_call == NO_INDEX)
			continue;

		bool far_end = link->ends[0] == from;
		uint32_t *twin = &sorter->link_to[link->ends[far_end]];

		if (*twin) {
			append_calls(sorter, &sorter->links.items[*twin - 1], link->first_call,
				     link->last_call);
			drop_link(sorter, *index);
		} else {
			link->ends[!far_end] = kept;
			*twin = *index + 1;
			VEC_PUSH(joined, *index);
		}
	}
	VEC_FREE(&sorter->links_of[from]);
}

static void join(struct sorter *sorter, uint32_t index)
{
	struct link link = sorter->links.items[index];
	uint32_t kept = link.ends[0];
	u32_vec joined = { 0 };

	drop_link(sorter, index);
	chains_join(&sorter->chains, kept, link.ends[1], link.is_reversed);
	take_links(sorter, kept, kept, &joined);
	take_links(sorter, link.ends[1], kept, &joined);
	VEC_FOR_EACH (item, &joined) {
		const uint32_t *ends = sorter->links.items[*item].ends;

		sorter->link_to[ends[ends[0] == kept]] = 0;
		weigh_link(sorter, *item);
	}
	sorter->links_of[kept] = joined;
}

u32_vec order_by_cdsort(const struct workload *workload)
{
	size_t count = workload->units.count;
	struct sorter sorter = {
		.workload = workload,
		.chains = chains_new(workload),
		.links_of = NEW_ARRAY(u32_vec, count),
		.next_call = NEW_ARRAY(uint32_t, workload->calls.count),
		.link_to = NEW_ARRAY(uint32_t, count),
		.total_calls = 1,
	};

	VEC_FOR_EACH (unit, &workload->units)
		sorter.total_calls += (double)unit->calls;
	make_links(&sorter);
	for (size_t i = 0; i < sorter.links.count; i++)
		weigh_link(&sorter, i);
	for (uint32_t best; ranking_take(&sorter.ranking, &best);)
		join(&sorter, best);

	for (size_t i = 0; i < count; i++)
		VEC_FREE(&sorter.links_of[i]);
	free(sorter.links_of);
	free(sorter.next_call);
	free(sorter.link_to);
	VEC_FREE(&sorter.links);
	ranking_free(&sorter.ranking);
	return chains_finish(&sorter.chains);
}
