/* view --base: the comparison that `tracer diff` makes, for the page. */
#pragma once

#include "cmds/diff/inputs.h"
#include "cmds/options/reading.h"
#include "utils/view/html/changes.h"

struct baseline_options {
	string_vec paths;
	enum metric metric;
};

extern const struct option_spec baseline_rows[];

/* A zeroed one is empty. */
struct baselines {
	struct html_comparison for_page;
	input_vec inputs;
	struct run_comparison *comparison;
	cause_vec causes;
	char *text;
};

/* The input of `reading` is settled. */
struct error *baselines_compare(const struct baseline_options *options,
				const struct reading_options *reading, struct baselines *out);
void baselines_free(struct baselines *baselines);
