/*
 * Where a comparison's causes lie: the calls and the branch at which the runs part, the way to
 * them, and the way from them to the code that got hotter. Places are the new build's. The counts
 * at them are those of the first baseline and of the new recording.
 */
#pragma once

#include "utils/profile/compare/comparison.h"
#include "utils/profile/places.h"

struct cause_site {
	struct code_place place;
	uint64_t calls;
};

struct cause_call {
	const struct compared_call *call;
	/* If the code is the same, the site that changed most; if not, the busiest. */
	VEC(struct cause_site) sites;
};

enum branch_finding {
	FOUND_NO_BRANCH,
	FOUND_PARTING, /* the code is the same, and this branch decides differently */
	FOUND_LOOP, /* the code is not, so the counts are of each build's busiest loop */
};

struct branch_count {
	uint64_t taken; /* to the target */
	uint64_t runs; /* of the branch; for FOUND_LOOP, of the function */
};

struct cause_branch {
	enum branch_finding finding;
	struct code_place place, target;
	struct branch_count before, after;
};

struct cause {
	const struct compared_function *function;
	bool blames_own_code; /* for a part that is worth naming */
	VEC(struct cause_call) calls; /* likewise, by their blame */
	struct cause_branch branch;
	u32_vec callers; /* a few rows, from its main caller outwards */
	u32_vec effects; /* rows, from its callee down to the one that bears most of the change */
};

typedef VEC(struct cause) cause_vec;

/* The first `limit` of comparison->causes. */
cause_vec causes_find(const struct run_comparison *comparison, size_t limit,
		      enum demangle_mode mode);
void causes_free(cause_vec *causes);
#define AUTO_CAUSES __attribute__((cleanup(causes_free)))
