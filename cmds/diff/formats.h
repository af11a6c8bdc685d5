/* The forms in which `diff` writes its results. */
#pragma once

#include "cmds/diff/prose.h"
#include "utils/profile/compare/causes.h"
#include "utils/profile/compare/flow.h"

struct diff_result {
	const struct run_comparison *comparison;
	cause_vec causes;
	uint64_t row_limit;
	double limit_percent; /* of --fail-above; negative without it */
};

static inline bool diff_fails(const struct diff_result *result)
{
	return result->limit_percent >= 0 &&
	       comparison_exceeds(result->comparison, result->limit_percent);
}

void diff_write_prose(const struct diff_result *result, const struct prose *prose);
void diff_write_json(const struct diff_result *result, FILE *out);

void flow_write_prose(const struct flow_comparison *flow, const struct prose *prose);
void flow_write_json(const struct flow_comparison *flow, FILE *out);
