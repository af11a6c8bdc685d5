#pragma once

#include <stdio.h>

#include "utils/optimise/order/workload.h"

/* Set the first two anew for each module that goes into the file. */
struct order_output {
	const struct workload *workload;
	const u32_vec *order;
	FILE *file;
	size_t left_out; /* functions that the format cannot name */
	struct string_map written; /* linkers warn of a line that is repeated */
};
