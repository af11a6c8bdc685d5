/*
 * Whoever needs part of a page gets all of it. So joining two clusters wastes, for each user that
 * needs only one of them, the bytes of the other. Joining in the order of least waste fills pages
 * first and fault-around windows later, with no need to know the size of either.
 */
#include "utils/optimise/order/cluster.h"

#include <float.h>

#include "utils/base/sort.h"
#include "utils/optimise/order/partition.h"

/* A cluster looks this far for a partner, in a row that starts out with like ones together. */
#define REACH 160
/* A round makes the best joins only, since each one changes what is best next. */
#define ROUND_SHARE 6

struct cluster {
	struct piece whole;
	double weight; /* of its users */
	u32_vec pieces; /* empty once it has been joined to another */
};

struct clustering {
	const struct piece *pieces;
	size_t set_bytes;
	float byte_weights[USER_LIMIT / 8][256];
	VEC(struct cluster) row;
};

static double weight_of_union(const struct clustering *clustering, const struct user_set *a,
			      const struct user_set *b)
{
	float sum = 0;

	for (size_t i = 0; i < clustering->set_bytes; i++)
		sum += clustering->byte_weights[i][a->bits[i] | b->bits[i]];
	return sum;
}

static void unite(struct piece *sum, const struct piece *more)
{
	user_set_unite(&sum->users, &more->users);
	sum->size += more->size;
}

static double waste(const struct clustering *clustering, const struct cluster *a,
		    const struct cluster *b)
{
	double weight = weight_of_union(clustering, &a->whole.users, &b->whole.users);

	return a->whole.size * (weight - a->weight) + b->whole.size * (weight - b->weight);
}

static const double seam_widths[] = { 256, 1 * KIB, 4 * KIB, 16 * KIB, 64 * KIB };

/* Who needs anything within each of those distances of one end of a cluster. */
struct cluster_end {
	struct user_set users[COUNT_OF(seam_widths)];
};

static struct cluster_end end_of(const struct clustering *clustering, const u32_vec *pieces,
				 bool is_back)
{
	struct cluster_end end;
	struct piece sum = { 0 };
	size_t taken = 0;

	for (size_t i = 0; i < COUNT_OF(seam_widths); i++) {
		for (; taken < pieces->count && sum.size < seam_widths[i]; taken++) {
			uint32_t piece = pieces->items[is_back ? pieces->count - 1 - taken : taken];

			unite(&sum, &clustering->pieces[piece]);
		}
		end.users[i] = sum.users;
	}
	return end;
}

/* The weight of the users who need one side of a seam and not the other. */
static double seam_cost(const struct clustering *clustering, const struct cluster_end *a,
			const struct cluster_end *b)
{
	double cost = 0;

	for (size_t i = 0; i < COUNT_OF(seam_widths); i++)
		for (size_t j = 0; j < clustering->set_bytes; j++)
			cost += clustering->byte_weights[j]
							[a->users[i].bits[j] ^ b->users[i].bits[j]];
	return cost;
}

static void reverse(u32_vec *pieces)
{
	for (size_t i = 0; i < pieces->count / 2; i++) {
		uint32_t piece = pieces->items[i];

		pieces->items[i] = pieces->items[pieces->count - 1 - i];
		pieces->items[pieces->count - 1 - i] = piece;
	}
}

/* Turns the two so that their most alike ends meet. */
static void join(const struct clustering *clustering, struct cluster *a, struct cluster *b)
{
	double least = DBL_MAX;
	int best = 0;

	for (int turns = 0; turns < 4; turns++) {
		struct cluster_end left = end_of(clustering, &a->pieces, !(turns & 1));
		struct cluster_end right = end_of(clustering, &b->pieces, turns & 2);
		double cost = seam_cost(clustering, &left, &right);

		if (cost < least) {
			least = cost;
			best = turns;
		}
	}
	if (best & 1)
		reverse(&a->pieces);
	if (best & 2)
		reverse(&b->pieces);
	VEC_APPEND(&a->pieces, b->pieces.items, b->pieces.count);
	VEC_FREE(&b->pieces);
	a->weight = weight_of_union(clustering, &a->whole.users, &b->whole.users);
	unite(&a->whole, &b->whole);
}

static void find_partners(const struct clustering *clustering, uint32_t *partners, double *wastes)
{
	const struct cluster *row = clustering->row.items;
	size_t count = clustering->row.count;

	for (size_t i = 0; i < count; i++)
		wastes[i] = DBL_MAX;
	for (size_t i = 0; i < count; i++) {
		for (size_t j = i + 1; j < MIN(count, i + REACH); j++) {
			double cost = waste(clustering, &row[i], &row[j]);

			if (cost < wastes[i]) {
				wastes[i] = cost;
				partners[i] = j;
			}
			if (cost < wastes[j]) {
				wastes[j] = cost;
				partners[j] = i;
			}
		}
	}
}

static void join_round(struct clustering *clustering)
{
	struct cluster *row = clustering->row.items;
	size_t count = clustering->row.count;
	AUTO_FREE uint32_t *partners = NEW_ARRAY(uint32_t, count);
	AUTO_FREE double *wastes = NEW_ARRAY(double, count);

	find_partners(clustering, partners, wastes);

	AUTO_VEC u32_vec cheapest = indices_by_key(wastes, count);
	/* Many may want one partner. Each may have it, until it is dearer than the rest. */
	size_t offers = count / ROUND_SHARE + 1;
	double limit = wastes[cheapest.items[offers - 1]];

	for (size_t i = 0; i < offers; i++) {
		struct cluster *a = &row[partners[cheapest.items[i]]], *b = &row[cheapest.items[i]];

		if (a->pieces.count && b->pieces.count && (!i || waste(clustering, a, b) <= limit))
			join(clustering, a, b);
	}
	clustering->row.count = 0;
	for (size_t i = 0; i < count; i++)
		if (row[i].pieces.count)
			row[clustering->row.count++] = row[i];
}

static u32_vec like_ones_together(const struct piece *pieces, size_t piece_count,
				  const float *weights, size_t user_count)
{
	struct memberships memberships = { 0 };

	VEC_APPEND(&memberships.weights, weights, user_count);
	VEC_PUSH(&memberships.starts, 0);
	for (size_t i = 0; i < piece_count; i++) {
		for (size_t user = 0; user < user_count; user++)
			if (pieces[i].users.bits[user / 8] >> user % 8 & 1)
				VEC_PUSH(&memberships.groups, user);
		VEC_PUSH(&memberships.starts, memberships.groups.count);
	}

	u32_vec order = partition_order(&memberships);

	memberships_free(&memberships);
	return order;
}

u32_vec cluster_order(const struct piece *pieces, size_t piece_count, const double *weights,
		      size_t user_count)
{
	AUTO_FREE struct clustering *clustering = NEW(struct clustering);
	float shares[USER_LIMIT];
	double heaviest = 0;

	clustering->pieces = pieces;
	clustering->set_bytes = (user_count + 7) / 8;
	for (size_t user = 0; user < user_count; user++)
		heaviest = MAX(heaviest, weights[user]);
	for (size_t user = 0; user < user_count; user++) {
		shares[user] = (float)(weights[user] / heaviest);
		for (unsigned byte = 0; byte < 256; byte++)
			if (byte >> user % 8 & 1)
				clustering->byte_weights[user / 8][byte] += shares[user];
	}

	AUTO_VEC u32_vec start = like_ones_together(pieces, piece_count, shares, user_count);

	VEC_FOR_EACH (piece, &start) {
		const struct user_set *users = &pieces[*piece].users;
		struct cluster cluster = { pieces[*piece],
					   weight_of_union(clustering, users, users),
					   { 0 } };

		VEC_PUSH(&cluster.pieces, *piece);
		VEC_PUSH(&clustering->row, cluster);
	}
	while (clustering->row.count > 1)
		join_round(clustering);

	u32_vec order = piece_count ? clustering->row.items[0].pieces : (u32_vec){ 0 };

	VEC_FREE(&clustering->row);
	if (order.count && order.items[0] > VEC_LAST(&order))
		reverse(&order);
	return order;
}
