/* The recordings that `diff` and `view --base` compare. */
#pragma once

#include "cmds/cli/options.h"
#include "utils/profile/compare/comparison.h"
#include "utils/profile/load.h"
#include "utils/trace/trace.h"

#define MOST_CAUSES 5

typedef VEC(struct comparison_input) input_vec;

option_parser parse_metric; /* enum metric */

/* The last path is the new recording. Free the inputs even if it fails. */
struct error *inputs_load(const string_vec *paths, const struct profile_load_options *loading,
			  input_vec *inputs);
void inputs_free(input_vec *inputs);
#define AUTO_INPUTS __attribute__((cleanup(inputs_free)))

/* Fails if their costs would mislead. */
struct error *check_comparable(const struct run_comparison *comparison, const string_vec *paths);
/* Whether it is a flight recording that has lost its start. */
bool has_dropped_calls(const struct trace *trace);
