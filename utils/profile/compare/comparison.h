/*
 * How a recording differs from one or more baselines, which may be of other builds and modes: by
 * function, by pair of caller and callee, and by cause. causes.h says where in a function the runs
 * part, and paths.h gives the costs by call path.
 */
#pragma once

#include "utils/profile/compare/join.h"

enum metric {
	METRIC_CALLS,
	METRIC_INSTRUCTIONS,
	METRIC_TIME, /* nanoseconds of self time */
	METRIC_FUNCTIONS, /* 1 for each that ran: all that --mode=first can tell */
	METRIC_BEST, /* as a request: instructions if all inputs have them, else calls, else that */
};

/* In the order above. */
#define METRIC_NAMES "calls|instructions|time|functions"
const char *metric_name(enum metric metric);

struct measure {
	double before; /* the mean of the baselines */
	double after;
	/* How far from `before` 99% of further baselines would stay. 0 with only one. */
	double noise;
};

static inline double measure_change(struct measure measure)
{
	return measure.after - measure.before;
}

static inline bool measure_has_changed(struct measure measure)
{
	return __builtin_fabs(measure_change(measure)) > measure.noise;
}

enum code_state { CODE_UNKNOWN, CODE_SAME, CODE_CHANGED };

struct compared_function {
	const struct joined_function *names;
	struct measure cost; /* its own, in the metric */
	struct measure calls;
	double blame; /* the part of the total change that it caused; see blame.h */
	double blame_noise;
	double blame_of_own_code; /* the rest lies with its calls */
	/* Its costliest function in the first baseline and in the new profile, or NO_INDEX. */
	uint32_t old_function, new_function;
	enum code_state code;
};

struct compared_call {
	uint32_t caller; /* a row, or NO_INDEX for calls from outside the recording */
	uint32_t callee;
	struct measure calls;
	double blame; /* its caller's or, if it has none, its callee's */
	double effect; /* the change in cost that the change in these calls brought about */
};

struct comparison_input {
	const struct profile *profile; /* sorted */
	const char *name; /* for errors */
};

struct run_comparison {
	enum metric metric;
	VEC(struct comparison_input) inputs; /* the baselines, then the new recording */
	struct function_join join;
	struct measure total;
	VEC(struct compared_function) functions; /* by row of the join */
	VEC(struct compared_call) calls;
	u32_vec changed; /* the rows whose cost changed beyond its noise, the largest change first
			  */
	u32_vec causes; /* the rows with blame worth naming: first those that explain the total */
};

/* The last input is the new one. They must outlive the result. Fails if one lacks the metric. */
struct error *comparison_new(const struct comparison_input *inputs, size_t count,
			     enum metric metric, enum demangle_mode mode,
			     struct run_comparison **out);
void comparison_free(struct run_comparison *comparison);
DEFINE_AUTO(comparison_free, struct run_comparison *)

static inline size_t comparison_baselines(const struct run_comparison *comparison)
{
	return comparison->inputs.count - 1;
}

/* Whether the total grew by more than `percent` and by more than its noise. */
bool comparison_exceeds(const struct run_comparison *comparison, double percent);
