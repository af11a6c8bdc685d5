/* A comparison with other recordings, by the page's functions (page/changes.js). */
#pragma once

#include "utils/profile/compare/causes.h"
#include "utils/profile/tree/labels.h"
#include "utils/view/html/pack.h"

struct html_comparison {
	const struct run_comparison *comparison;
	const cause_vec *causes;
	const char *text; /* what `tracer diff` prints */
	enum demangle_mode demangle;
};

/* Adds labels for the functions that only the baselines ran. `root` is the program's label. */
json_t *changes_json(const struct html_comparison *source, struct labels *labels, uint32_t root,
		     struct pack_list *packs);
