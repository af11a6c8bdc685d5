/*
 * Divides the change in a run's cost among the functions that caused it. The shares add up to the
 * whole change.
 */
#pragma once

#include "utils/trace/catalog.h"

struct blame_edge {
	uint32_t caller; /* NO_INDEX for calls from outside the recording */
	uint32_t callee;
};

struct blame_graph {
	uint32_t function_count;
	VEC(struct blame_edge) edges;
	double call_cost; /* of each call along an edge, beside the functions' own costs */
};

struct blame_run {
	double *costs; /* by function: of its own code */
	double *calls; /* by edge */
};

/* Each array has one amount of cost for each function, or for each edge. */
struct blame {
	double *of_function; /* the sum of the next two */
	double *of_own_code;
	double *of_edge; /* what its caller answers for or, if it has none, its callee */
	double *through_edge; /* all that the change in its calls has brought about */
};

struct blame blame_new(const struct blame_graph *graph, struct blame_run before,
		       struct blame_run after);
void blame_free(struct blame *blame);
#define AUTO_BLAME __attribute__((cleanup(blame_free)))
