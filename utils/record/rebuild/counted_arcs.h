/* The calls that any thread has had a counter for, in terms that hold for every process. */
#pragma once

#include "utils/record/rebuild/process.h"

/* The first three make a key: see utils/protocol/counters.h. */
struct counted_arc {
	struct code_place previous_site, site, return_address;
	uint32_t arc;
	uint32_t caller;
	uint32_t task; /* that had it first */
	uint32_t next_alike; /* 1 + the index of another with the same return address, or 0 */
	bool is_direct; /* so it has this caller in any process */
};

struct counted_function {
	struct code_place site;
	uint32_t arc_number; /* 1 + any of its arcs, or 0 if it has no counter */
};

/* Zeroed to begin with. */
struct counted_arcs {
	VEC(struct counted_arc) list; /* in the order first counted */
	struct map by_return; /* -> 1 + an index into the list */
	VEC(struct counted_function) functions;
};

void counted_arcs_free(struct counted_arcs *arcs);
/* Unless it is there already. */
void counted_arcs_add(struct counted_arcs *arcs, const struct catalog *catalog,
		      struct counted_arc arc);
/* NULL if no call of it is counted. */
const struct counted_function *counted_arcs_function(const struct counted_arcs *arcs,
						     uint32_t function);
/*
 * Appends the counted calls that a tick lies in, innermost first. `function` is NO_INDEX for code
 * that is not hooked, and `stack` may be NULL.
 */
void counted_arcs_find_path(const struct counted_arcs *arcs, const struct catalog *catalog,
			    const module_table *modules, uint32_t function, const uint64_t *stack,
			    u32_vec *path);
