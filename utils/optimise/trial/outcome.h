/* What a run of a command leaves to compare: its status, stdout, stderr and the files that it
 * wrote. */
#pragma once

#include "utils/optimise/trial/written.h"

enum part_kind { PART_STATUS, PART_STDOUT, PART_STDERR, PART_FILE };

struct outcome {
	int status;
	uint64_t streams[2]; /* hashes */
	struct string_map files; /* path -> hash */
};

struct part {
	enum part_kind kind;
	const char *path; /* of a file */
	uint64_t value;
	bool is_unsteady; /* the original itself does not repeat it, so it is not compared */
};

struct expectation {
	VEC(struct part) parts; /* in the order of their kinds */
	struct string_map paths;
	const char *streams[2]; /* copies, to show where a later run differs */
};

/* Of the process that has just run. */
struct outcome outcome_take(int status, struct written *written);
void outcome_free(struct outcome *outcome);

/* From the process that has just run. Called again, it keeps the parts and takes their new values.
 */
void expectation_set(struct expectation *expectation, const struct outcome *outcome, size_t number);
void expectation_free(struct expectation *expectation);

/* The first steady part that the outcome does not match, or NULL. */
struct part *expectation_check(const struct expectation *expectation,
			       const struct outcome *outcome);
/* How the process that has just run differs in that part. The caller frees it. */
char *expectation_describe(const struct expectation *expectation, const struct part *part,
			   const struct outcome *outcome);
