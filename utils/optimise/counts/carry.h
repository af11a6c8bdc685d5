/* Carries counts to another build, function by function, keeping what still holds there. */
#pragma once

#include "utils/optimise/counts/counts.h"
#include "utils/profile/match.h"

/* What a format can make of a function whose code has changed. */
struct carry_policy {
	enum detail changed; /* DETAIL_NONE, DETAIL_GRAPH, or DETAIL_SITES to find its calls anew */
	bool names_suffice; /* one that had no block counts has lost nothing */
	bool trusts_bolt_hashes; /* the optimiser itself will compare those that have them */
	bool only_compares; /* the counts stay with their own binary */
};

/* How much of what ran is still good for the other build. */
struct carry_shares {
	struct match_share functions;
	struct match_share calls;
	struct match_share blocks; /* as they ran */
	uint64_t changed; /* functions */
	uint64_t missing;
};

enum fate { FATE_KEPT, FATE_CHANGED, FATE_MISSING };

/* What one function adds to the shares. Both are 0 if it did not run. */
struct carry_weight {
	uint64_t calls;
	uint64_t blocks;
};

struct carry_weight carry_weight_of(const struct function_counts *function);
void carry_shares_add(struct carry_shares *shares, const char *name, struct carry_weight weight,
		      enum fate fate);

struct carry_shares counts_carry(struct counts *counts, struct binary *target,
				 const struct profile_match *match,
				 const struct carry_policy *policy);
