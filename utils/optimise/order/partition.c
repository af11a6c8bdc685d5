/*
 * Halves the items, swaps pairs across the cut while that gathers the groups on one side, and does
 * the same to each half. A group with L members on the left and R on the right is worth
 * L log(L + 1) + R log(R + 1), the estimate of the bits saved in coding the gaps between them.
 */
#include "utils/optimise/order/partition.h"

#include <math.h>

#include "utils/base/sort.h"

#define ROUND_LIMIT 16
#define LEAST_GAIN 1e-3F
/* Fewer items than this share a page in any order. */
#define LEAF_SIZE 4
/* Gains go stale as a round's swaps are made, so this many misses in a row end the round. */
#define MISS_LIMIT 32

struct group_state {
	uint32_t members[2]; /* on each side */
	float gain[2]; /* of one member's leaving that side */
};

/* Some of the items, with only the groups that tell them apart. */
struct part {
	struct memberships memberships;
	u32_vec items; /* their original numbers, rising */
};

struct bisection {
	const struct memberships *memberships;
	const float *step; /* step[n]: how much more n + 1 members on one side are worth than n */
	struct group_state *groups;
	bool *side_of;
	size_t count;
};

void memberships_free(struct memberships *memberships)
{
	VEC_FREE(&memberships->starts);
	VEC_FREE(&memberships->groups);
	VEC_FREE(&memberships->weights);
}

#define FOR_EACH_GROUP(group, memberships, item) \
	for (const uint32_t * \
		     group = (memberships)->groups.items + (memberships)->starts.items[item], \
		    *end = (memberships)->groups.items + (memberships)->starts.items[(item) + 1]; \
	     group < end; group++)

static void update_gains(const struct bisection *cut, uint32_t index)
{
	struct group_state *group = &cut->groups[index];
	float weight = cut->memberships->weights.items[index];

	for (int side = 0; side < 2; side++)
		if (group->members[side])
			group->gain[side] = weight * (cut->step[group->members[!side]] -
						      cut->step[group->members[side] - 1]);
}

static float gain_of_moving(const struct bisection *cut, uint32_t item)
{
	bool side = cut->side_of[item];
	float gain = 0;

	FOR_EACH_GROUP (group, cut->memberships, item)
		gain += cut->groups[*group].gain[side];
	return gain;
}

static void move(const struct bisection *cut, uint32_t item)
{
	bool side = cut->side_of[item];

	cut->side_of[item] = !side;
	FOR_EACH_GROUP (group, cut->memberships, item) {
		cut->groups[*group].members[side]--;
		cut->groups[*group].members[!side]++;
		update_gains(cut, *group);
	}
}

/* Judged by the true gain, so that the rounds cannot oscillate. */
static bool try_swap(const struct bisection *cut, uint32_t left, uint32_t right)
{
	float gain = gain_of_moving(cut, left);

	move(cut, left);
	gain += gain_of_moving(cut, right);
	move(cut, gain > LEAST_GAIN ? right : left);
	return gain > LEAST_GAIN;
}

static size_t swap_round(const struct bisection *cut)
{
	AUTO_FREE double *losses = NEW_ARRAY(double, cut->count);
	AUTO_VEC u32_vec left = { 0 };
	AUTO_VEC u32_vec right = { 0 };
	size_t swaps = 0;

	for (size_t i = 0; i < cut->count; i++)
		losses[i] = -gain_of_moving(cut, i);

	AUTO_VEC u32_vec keenest = indices_by_key(losses, cut->count);

	VEC_FOR_EACH (item, &keenest)
		VEC_PUSH(cut->side_of[*item] ? &right : &left, *item);
	for (size_t i = 0, misses = 0; i < MIN(left.count, right.count) && misses < MISS_LIMIT;
	     i++) {
		if (losses[left.items[i]] + losses[right.items[i]] >= 0)
			break;
		if (try_swap(cut, left.items[i], right.items[i])) {
			swaps++;
			misses = 0;
		} else {
			misses++;
		}
	}
	return swaps;
}

static void bisect(const struct bisection *cut)
{
	for (size_t i = 0; i < cut->count; i++) {
		cut->side_of[i] = i >= (cut->count + 1) / 2;
		FOR_EACH_GROUP (group, cut->memberships, i)
			cut->groups[*group].members[cut->side_of[i]]++;
	}
	for (size_t i = 0; i < cut->memberships->weights.count; i++)
		update_gains(cut, i);
	for (int round = 0; round < ROUND_LIMIT && swap_round(cut); round++)
		continue;
}

static struct part take_side(const struct bisection *cut, const uint32_t *items, bool side)
{
	size_t group_count = cut->memberships->weights.count;
	size_t size = side ? cut->count / 2 : (cut->count + 1) / 2;
	AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, group_count);
	struct part part = { 0 };
	struct memberships *kept = &part.memberships;

	for (size_t i = 0; i < group_count; i++) {
		if (cut->groups[i].members[side] > 1 && cut->groups[i].members[side] < size) {
			VEC_PUSH(&kept->weights, cut->memberships->weights.items[i]);
			numbers[i] = kept->weights.count;
		}
	}
	VEC_PUSH(&kept->starts, 0);
	for (size_t i = 0; i < cut->count; i++) {
		if (cut->side_of[i] != side)
			continue;
		FOR_EACH_GROUP (group, cut->memberships, i)
			if (numbers[*group])
				VEC_PUSH(&kept->groups, numbers[*group] - 1);
		VEC_PUSH(&kept->starts, kept->groups.count);
		VEC_PUSH(&part.items, items[i]);
	}
	return part;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the number of items
static void order_part(const struct memberships *memberships, const u32_vec *items,
		       const float *step, u32_vec *order)
{
	if (items->count <= LEAF_SIZE || !memberships->weights.count) {
		VEC_APPEND(order, items->items, items->count);
		return;
	}

	AUTO_FREE struct group_state *groups =
		NEW_ARRAY(struct group_state, memberships->weights.count);
	AUTO_FREE bool *side_of = NEW_ARRAY(bool, items->count);
	struct bisection cut = { memberships, step, groups, side_of, items->count };

	bisect(&cut);
	for (int side = 0; side < 2; side++) {
		struct part part = take_side(&cut, items->items, side);

		order_part(&part.memberships, &part.items, step, order);
		memberships_free(&part.memberships);
		VEC_FREE(&part.items);
	}
}

u32_vec partition_order(const struct memberships *memberships)
{
	size_t count = memberships->starts.count - 1;
	AUTO_FREE float *step = NEW_ARRAY(float, count + 1);
	AUTO_VEC u32_vec items = { 0 };
	u32_vec order = { 0 };

	for (size_t i = 0; i <= count; i++) {
		double n = (double)i;

		step[i] = (float)((n + 1) * log2(n + 2) - n * log2(n + 1));
	}
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&items, i);
	order_part(memberships, &items, step, &order);
	return order;
}
