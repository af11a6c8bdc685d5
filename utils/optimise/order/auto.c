/*
 * Start-up wants each process to touch few pages, and the steady state wants the same of the hot
 * functions. So both become users of the code (cluster.h): each process, and the hot set. Functions
 * with the same users form one piece, inside which hot ones follow cdsort and the others their
 * first calls. The very hottest stay in one piece whoever needs them, for the sake of the TLB.
 */
#include <xxhash.h>

#include "utils/base/sort.h"
#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/order/cluster.h"

/* Code that fits the first-level cache whole has no steady state to improve. */
#define INSTRUCTION_CACHE_SIZE (32 * KIB)
/* A function is hot only if the average process calls it at least this often. */
#define LEAST_HOT_CALLS 16

/* The hot set takes this share of the calls, and has this weight against all processes together. */
#define HOT_CALL_SHARE 0.99
#define HOT_WEIGHT 0.1
/* Its core takes this share, unless that would add too much to the average process. */
#define CORE_CALL_SHARE 0.85
#define CORE_SIZE_SHARE 0.05

struct users {
	struct user_set *of_unit;
	bool *is_hot; /* for each unit */
	double weights[USER_LIMIT];
	size_t count;
	double process_weight;
	double process_bytes; /* the sum of their sizes times their weights */
	bool has_hot_units;
};

/* The heaviest, if there are too many. The runs come in the order of a hash, so ties are fair. */
static void add_processes(struct users *users, const struct workload *workload)
{
	AUTO_FREE double *keys = NEW_ARRAY(double, workload->runs.count);

	for (size_t i = 0; i < workload->runs.count; i++)
		keys[i] = -workload->runs.items[i].weight;

	AUTO_VEC u32_vec heaviest = indices_by_key(keys, workload->runs.count);

	for (; users->count < MIN(heaviest.count, USER_LIMIT - 1); users->count++) {
		const struct run *run = &workload->runs.items[heaviest.items[users->count]];

		VEC_FOR_EACH (unit, &run->units) {
			user_set_add(&users->of_unit[*unit], users->count);
			users->process_bytes += run->weight * workload->units.items[*unit].size;
		}
		users->weights[users->count] = run->weight;
		users->process_weight += run->weight;
	}
}

static void add_hot_set(struct users *users, const struct workload *workload)
{
	const struct unit *units = workload->units.items;
	AUTO_FREE double *keys = NEW_ARRAY(double, workload->units.count);
	double all_calls = 0, all_bytes = 0;

	for (size_t i = 0; i < workload->units.count; i++) {
		keys[i] = -(double)units[i].calls / unit_footprint(&units[i]);
		all_calls += (double)units[i].calls;
		all_bytes += unit_footprint(&units[i]);
	}
	if (all_bytes <= INSTRUCTION_CACHE_SIZE)
		return;

	AUTO_VEC u32_vec densest = indices_by_key(keys, workload->units.count);
	AUTO_VEC u32_vec core = { 0 };
	struct user_set core_users = { 0 };
	double core_limit = CORE_SIZE_SHARE * users->process_bytes / users->process_weight;
	double calls = 0, bytes = 0;

	for (size_t i = 0; i < densest.count && calls < HOT_CALL_SHARE * all_calls; i++) {
		uint32_t unit = densest.items[i];

		if ((double)units[unit].calls >= LEAST_HOT_CALLS * users->process_weight) {
			user_set_add(&users->of_unit[unit], users->count);
			users->is_hot[unit] = users->has_hot_units = true;
			bytes += unit_footprint(&units[unit]);
		}
		if (users->is_hot[unit] && calls < CORE_CALL_SHARE * all_calls &&
		    bytes <= core_limit) {
			VEC_PUSH(&core, unit);
			user_set_unite(&core_users, &users->of_unit[unit]);
		}
		calls += (double)units[unit].calls;
	}
	VEC_FOR_EACH (unit, &core)
		users->of_unit[*unit] = core_users;
	users->weights[users->count++] = HOT_WEIGHT * users->process_weight;
}

/* Every unit, in the order that it is to have inside its piece. */
static u32_vec inner_order(const struct users *users, const struct workload *workload)
{
	u32_vec order = order_by_first_call(workload);

	if (!users->has_hot_units || !workload->calls.count)
		return order;

	AUTO_VEC u32_vec by_calls = order_by_cdsort(workload);
	const uint32_t *next = by_calls.items;

	/* The hot units trade places among themselves. */
	VEC_FOR_EACH (unit, &order) {
		if (!users->is_hot[*unit])
			continue;
		while (!users->is_hot[*next])
			next++;
		*unit = *next++;
	}
	return order;
}

u32_vec order_automatically(const struct workload *workload)
{
	if (!workload->runs.count)
		return order_by_cdsort(workload);

	AUTO_FREE struct user_set *sets = NEW_ARRAY(struct user_set, workload->units.count);
	AUTO_FREE bool *is_hot = NEW_ARRAY(bool, workload->units.count);
	struct users users = { .of_unit = sets, .is_hot = is_hot };

	add_processes(&users, workload);
	add_hot_set(&users, workload);

	AUTO_VEC u32_vec inner = inner_order(&users, workload);
	AUTO_VEC VEC(struct piece) pieces = { 0 };
	AUTO_FREE u32_vec *members = NEW_ARRAY(u32_vec, inner.count);
	AUTO_MAP struct map numbers = { 0 };

	VEC_FOR_EACH (unit, &inner) {
		uint64_t *number = map_at(&numbers, XXH3_64bits(&sets[*unit], sizeof(*sets)));

		if (!*number) {
			VEC_PUSH(&pieces, { .users = sets[*unit] });
			*number = pieces.count;
		}
		pieces.items[*number - 1].size += unit_footprint(&workload->units.items[*unit]);
		VEC_PUSH(&members[*number - 1], *unit);
	}

	AUTO_VEC u32_vec outer =
		cluster_order(pieces.items, pieces.count, users.weights, users.count);
	u32_vec order = { 0 };

	VEC_FOR_EACH (piece, &outer) {
		VEC_APPEND(&order, members[*piece].items, members[*piece].count);
		VEC_FREE(&members[*piece]);
	}
	return order;
}
