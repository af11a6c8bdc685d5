/* What an order file is worth against the traced runs. */
#pragma once

#include "utils/optimise/order/order_file.h"
#include "utils/optimise/order/pages.h"

/* The functions that the file moves, in the build that it was read against. To free. */
placement order_file_placement(const struct order_file *file, const struct build *build);

/* The names of the file that the binary has. */
struct match_share order_file_known_names(const struct order_file *file);

struct order_score {
	struct match_share names; /* of the file, that the binary has */
	struct match_share functions; /* that ran, and that the file lists */
	struct match_share calls;
	struct footprint footprint;
};

/* The workload must have the build that the file was read against. */
struct order_score order_file_score(const struct order_file *file, const struct workload *workload);
