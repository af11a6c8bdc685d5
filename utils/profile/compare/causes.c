#include "utils/profile/compare/causes.h"

#include <math.h>

#include "utils/profile/compare/paths.h"

/* Of a function's blame, the least share that its own code or one callee is named for. */
#define LEAST_PART 0.1
#define MOST_CALLS 3
#define MOST_SITES 3
/* Further out, counts say too little about the path. */
#define MOST_CALLERS 4

/* A function in one of the two profiles. */
struct side {
	const struct profile *profile;
	const uint32_t *row_of;
	uint32_t index; /* NO_INDEX if it did not run there */
	const struct function *function;
};

struct inquiry {
	const struct run_comparison *comparison;
	struct place_finder *places;
	struct side old, new;
	bool has_same_code;
};

static struct side side_of(const struct run_comparison *comparison, size_t input, uint32_t function)
{
	const struct profile *profile = comparison->inputs.items[input].profile;

	return (struct side){ profile, comparison->join.row_of.items[input], function,
			      function == NO_INDEX ? NULL :
						     &profile->catalog->functions.items[function] };
}

static bool holds(const struct side *side, uint32_t module, uint64_t address)
{
	return side->function && module == side->function->module &&
	       address - side->function->address < side->function->size;
}

/* By the offset of the return address. A call from untraced code in between has no site here. */
static void count_sites(const struct side *side, uint32_t callee, struct map *sites)
{
	VEC_FOR_EACH (call, &side->profile->calls) {
		if (call->caller == side->index && side->row_of[call->callee] == callee &&
		    holds(side, call->site_module, call->return_address - 1))
			*map_at(sites, call->return_address - side->function->address) +=
				call->count;
	}
}

static void find_sites(const struct inquiry *inquiry, struct cause_call *call)
{
	AUTO_MAP struct map before = { 0 };
	AUTO_MAP struct map after = { 0 };
	double direction = inquiry->has_same_code ? measure_change(call->call->calls) : 1;

	count_sites(&inquiry->new, call->call->callee, &after);
	if (inquiry->has_same_code)
		count_sites(&inquiry->old, call->call->callee, &before);
	MAP_FOR_EACH (site, &before)
		map_at(&after, site->key);
	while (call->sites.count < (inquiry->has_same_code ? 1 : MOST_SITES)) {
		struct map_entry best = { 0 };
		double greatest = 0;

		MAP_FOR_EACH (site, &after) {
			double change = (double)site->value - (double)*map_at(&before, site->key);

			change *= direction;
			if (change > greatest || (change == greatest && site->key < best.key)) {
				greatest = change;
				best = *site;
			}
		}
		if (greatest == 0)
			return;
		VEC_PUSH(&call->sites, { place_of_call(inquiry->places, inquiry->new.index,
						       inquiry->new.function->address + best.key),
					 best.value });
		map_remove(&after, best.key);
	}
}

static int compare_blame(const void *left, const void *right)
{
	const struct compared_call *a = ((const struct cause_call *)left)->call,
				   *b = ((const struct cause_call *)right)->call;

	return COMPARE(fabs(b->blame), fabs(a->blame)) ?: COMPARE(a, b);
}

static void find_calls(const struct inquiry *inquiry, uint32_t row, struct cause *cause)
{
	double blame = cause->function->blame;

	VEC_FOR_EACH (call, &inquiry->comparison->calls) {
		if ((call->caller == NO_INDEX ? call->callee : call->caller) == row &&
		    call->blame / blame > 0)
			VEC_PUSH(&cause->calls, { .call = call });
	}
	VEC_SORT(&cause->calls, compare_blame);
	cause->blames_own_code = cause->function->blame_of_own_code / blame >= LEAST_PART;
	/* One is named even if the blame is spread thinly over many. */
	while (cause->calls.count > MOST_CALLS ||
	       (cause->calls.count > !cause->blames_own_code &&
		VEC_LAST(&cause->calls).call->blame / blame < LEAST_PART))
		cause->calls.count--;
	VEC_FOR_EACH (call, &cause->calls)
		if (call->call->caller != NO_INDEX)
			find_sites(inquiry, call);
}

/* The branches that stay inside a function, by their offsets. */
struct inner_branches {
	struct map taken; /* source and target -> count */
	struct map runs; /* source -> count */
};

static void inner_branches_free(struct inner_branches *branches)
{
	map_free(&branches->taken);
	map_free(&branches->runs);
}

static struct inner_branches count_branches(const struct side *side)
{
	struct inner_branches branches = { 0 };

	VEC_FOR_EACH (branch, &side->profile->branches) {
		if (!holds(side, branch->module, branch->from))
			continue;

		uint32_t from = (uint32_t)(branch->from - side->function->address),
			 to = (uint32_t)(branch->to - side->function->address);

		/* A branch to the start may be a recursive call. */
		if (to && holds(side, branch->module, branch->to))
			*map_at(&branches.taken, map_pair(from, to)) += branch->count;
		*map_at(&branches.runs, from) += branch->count;
	}
	return branches;
}

static struct branch_count count_of(const struct inner_branches *branches, uint64_t key)
{
	const uint64_t *taken = map_find(&branches->taken, key),
		       *runs = map_find(&branches->runs, key >> 32);

	return (struct branch_count){ taken ? *taken : 0, runs ? *runs : 0 };
}

/*
 * The edge that was taken most often beyond what its old odds would give. Branches that merely ran
 * more often keep their odds, and those that ran in only one recording have none to compare.
 */
static uint64_t find_parting(const struct inner_branches *old, const struct inner_branches *new)
{
	double greatest = 0.5;
	uint64_t found = 0;

	MAP_FOR_EACH (edge, &new->taken) {
		struct branch_count before = count_of(old, edge->key),
				    after = count_of(new, edge->key);

		if (!before.runs)
			continue;

		double odds = (double)before.taken / (double)before.runs;
		double excess = (double)after.taken - odds * (double)after.runs;

		if (excess > greatest) {
			greatest = excess;
			found = edge->key;
		}
	}
	return found;
}

static uint64_t find_busiest_loop(const struct inner_branches *branches)
{
	struct map_entry found = { 0 };

	MAP_FOR_EACH (edge, &branches->taken) {
		if ((uint32_t)edge->key <= edge->key >> 32 && edge->value > found.value)
			found = *edge;
	}
	return found.key;
}

static struct branch_count rounds_of(const struct side *side, const struct inner_branches *branches)
{
	return (struct branch_count){ count_of(branches, find_busiest_loop(branches)).taken,
				      side->profile->stats.items[side->index].calls };
}

static void find_branch(const struct inquiry *inquiry, struct cause *cause)
{
	if (!inquiry->old.function || !inquiry->new.function ||
	    !(inquiry->old.profile->contents & PROFILE_BRANCHES))
		return;

	__attribute__((cleanup(
		inner_branches_free))) struct inner_branches old = count_branches(&inquiry->old),
							     new = count_branches(&inquiry->new);
	uint64_t edge = inquiry->has_same_code ? find_parting(&old, &new) : find_busiest_loop(&new);
	uint64_t start = inquiry->new.function->address;
	struct cause_branch branch = { FOUND_PARTING, .before = count_of(&old, edge),
				       .after = count_of(&new, edge) };

	if (!edge)
		return;
	if (!inquiry->has_same_code) {
		branch =
			(struct cause_branch){ FOUND_LOOP, .before = rounds_of(&inquiry->old, &old),
					       .after = rounds_of(&inquiry->new, &new) };

		double more = (double)branch.after.taken * (double)branch.before.runs -
			      (double)branch.before.taken * (double)branch.after.runs;

		if (!cause->blames_own_code || more * cause->function->blame <= 0)
			return;
	}
	branch.place =
		place_of_instruction(inquiry->places, inquiry->new.index, start + (edge >> 32));
	branch.target =
		place_of_instruction(inquiry->places, inquiry->new.index, start + (uint32_t)edge);
	cause->branch = branch;
}

/* Goes down for as long as one callee bears more of the change than the function's own code. */
static void find_effects(const struct run_comparison *comparison, const struct compared_call *call,
			 u32_vec *effects)
{
	AUTO_FREE bool *is_listed = NEW_ARRAY(bool, comparison->functions.count);
	double sign = copysign(1, call->blame);

	if (call->caller != NO_INDEX)
		is_listed[call->caller] = true;
	while (call && !is_listed[call->callee]) {
		uint32_t row = call->callee;
		double greatest = sign * measure_change(comparison->functions.items[row].cost);

		is_listed[row] = true;
		VEC_PUSH(effects, row);
		call = NULL;
		VEC_FOR_EACH (next, &comparison->calls) {
			if (next->caller == row && !is_listed[next->callee] &&
			    sign * (next->effect - next->blame) >= fmax(greatest, 1)) {
				greatest = sign * (next->effect - next->blame);
				call = next;
			}
		}
	}
}

cause_vec causes_find(const struct run_comparison *comparison, size_t limit,
		      enum demangle_mode mode)
{
	size_t last = comparison_baselines(comparison);
	struct place_finder places = { comparison->inputs.items[last].profile->catalog,
				       .mode = mode };
	AUTO_FREE uint32_t *callers = comparison_main_callers(comparison);
	cause_vec causes = { 0 };

	for (size_t i = 0; i < MIN(limit, comparison->causes.count); i++) {
		uint32_t row = comparison->causes.items[i];
		const struct compared_function *function = &comparison->functions.items[row];
		struct inquiry inquiry = { comparison, &places,
					   side_of(comparison, 0, function->old_function),
					   side_of(comparison, last, function->new_function),
					   function->code == CODE_SAME };
		struct cause cause = { .function = function };

		find_calls(&inquiry, row, &cause);
		find_branch(&inquiry, &cause);
		for (uint32_t caller = callers[row];
		     caller != NO_INDEX && cause.callers.count < MOST_CALLERS;
		     caller = callers[caller])
			VEC_PUSH(&cause.callers, caller);
		if (cause.calls.count)
			find_effects(comparison, cause.calls.items[0].call, &cause.effects);
		VEC_PUSH(&causes, cause);
	}
	place_finder_free(&places);
	return causes;
}

void causes_free(cause_vec *causes)
{
	VEC_FOR_EACH (cause, causes) {
		VEC_FOR_EACH (call, &cause->calls) {
			VEC_FOR_EACH (site, &call->sites)
				code_place_free(&site->place);
			VEC_FREE(&call->sites);
		}
		code_place_free(&cause->branch.place);
		code_place_free(&cause->branch.target);
		VEC_FREE(&cause->calls);
		VEC_FREE(&cause->callers);
		VEC_FREE(&cause->effects);
	}
	VEC_FREE(causes);
}
