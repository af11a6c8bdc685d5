/* Finds the functions that are worth explaining: those with one call far slower than the rest. */
#pragma once

#include "utils/explain/calls.h"

struct outlier {
	struct found_call slowest;
	uint64_t own_ns; /* of that, without pre-emption and waits for the recorder */
	uint64_t calls; /* of its name */
	uint64_t usual_ns; /* the average of the others */
};

typedef VEC(struct outlier) outlier_vec;

/*
 * Up to `limit`, the slowest first, and one for each incident. A call that was slow through no
 * fault of its own is none: one that was pre-empted, or waited for work or for the recorder.
 */
struct error *outliers_find(struct selection *selection, size_t limit, outlier_vec *out);
