/*
 * Orders pieces of code so that each user touches few pages. A user is whatever needs a set of
 * pieces, such as a process.
 */
#pragma once

#include "utils/base/vec.h"

#define USER_LIMIT 256

struct user_set {
	uint8_t bits[USER_LIMIT / 8];
};

static inline void user_set_add(struct user_set *set, size_t user)
{
	set->bits[user / 8] |= 1U << user % 8;
}

static inline void user_set_unite(struct user_set *set, const struct user_set *more)
{
	for (size_t i = 0; i < sizeof(set->bits); i++)
		set->bits[i] |= more->bits[i];
}

struct piece {
	struct user_set users;
	double size;
};

/* The pieces' numbers, in order. `weights` has one for each user. */
u32_vec cluster_order(const struct piece *pieces, size_t piece_count, const double *weights,
		      size_t user_count);
