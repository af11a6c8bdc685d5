/* Whether a binary was linked in the order of a file, and what was not. */
#pragma once

#include "utils/optimise/order/order_file.h"
#include "utils/optimise/order/workload.h"

/* The listed functions of one object. */
struct object_verdict {
	const char *source; /* NULL for those that the binary does not trace to a source file */
	struct match_share obeyed;
	uint64_t stray_calls; /* of those that are not in order */
	string_vec strays; /* their names, the most called first */
};

struct order_verdict {
	struct match_share names; /* of the file, that the binary has */
	struct match_share obeyed; /* aliases of one function count once */
	struct match_share calls; /* of the listed functions; 0 of 0 without a workload */
	VEC(struct object_verdict) objects; /* those with strays, the worst first */
	struct string_map sources; /* holds their names */
	const char *likely_reason; /* for what is not obeyed, with its remedy */
};

/*
 * A function obeys the order if it belongs to the longest run of listed functions whose addresses
 * rise, and no unlisted function parts it from both its neighbours in that run. `workload` is NULL,
 * or is for the same binary.
 */
struct order_verdict order_file_verify(const struct order_file *file, const struct build *build,
				       const struct workload *workload);
void order_verdict_free(struct order_verdict *verdict);
