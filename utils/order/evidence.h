/* What an order file is worth: against the traced runs, and against a binary linked with it. */
#pragma once

#include "utils/order/order_file.h"
#include "utils/order/pages.h"

/* The functions that the file moves, in the build that it was read against. To free. */
placement order_file_placement(const struct order_file *file, const struct build *build);

struct order_score {
	struct match_share names; /* of the file, that the binary has */
	struct match_share functions; /* that ran, and that the file lists */
	struct match_share calls;
	struct footprint footprint;
};

/* The workload must have the build that the file was read against. */
struct order_score order_file_score(const struct order_file *file, const struct workload *workload);

struct order_verdict {
	struct match_share names; /* of the file, that the binary has */
	struct match_share obeyed; /* aliases of one function count once */
	const char *likely_reason; /* for what is not obeyed, with its remedy */
};

/*
 * A function obeys the order if it belongs to the longest run of listed functions whose addresses
 * rise, and no unlisted function parts it from both its neighbours in that run.
 */
struct order_verdict order_file_verify(const struct order_file *file, const struct build *build);
