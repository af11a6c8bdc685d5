/*
 * The first place where the calls of two traces diverge. Only the order of entries and exits
 * counts, not their times. It reads each trace twice, and keeps no more than a window of its
 * events.
 */
#pragma once

#include "utils/profile/compare/join.h"
#include "utils/profile/places.h"
#include "utils/trace/selection.h"

struct flow_step {
	uint32_t row; /* of the join */
	bool is_exit;
};

typedef VEC(struct flow_step) flow_step_vec;

struct flow_side {
	int32_t tid; /* 0 if this trace has no such thread */
	flow_step_vec steps; /* the first few from the divergence on; none if the thread ended */
	bool has_site; /* the first is a call, from a known place in the innermost open function */
	struct code_place site;
};

struct flow_comparison {
	struct function_join join;
	/* Threads pair up if they make the same calls, else by their first call, else in order. */
	size_t threads;
	size_t differing_threads; /* the rest is of the first of these */
	uint64_t common_calls;
	u32_vec stack; /* the rows that are open at the divergence, outermost first */
	flow_step_vec common_steps; /* the last few before it */
	struct flow_side old, new;
};

/* `out` is zeroed, and must be freed even after an error. */
struct error *flow_compare(struct selection *old, struct selection *new,
			   struct flow_comparison *out);
void flow_comparison_free(struct flow_comparison *flow);
#define AUTO_FLOW __attribute__((cleanup(flow_comparison_free)))
