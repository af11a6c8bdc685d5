/* Profiles for BOLT, Propeller and clang. doc/optimising.md says how each is used. */
#pragma once

#include <stdio.h>

#include "utils/profile/match.h"

#define OPTIMISER_FORMAT_CHOICES "fdata|fdata-nolbr|bolt-yaml|propeller|sample|sample-cs|probe"

struct optimiser_output {
	FILE *stream; /* NULL if it was not asked for */
	const char *path; /* as the consumer's command is to name it */
};

struct optimiser_request {
	const struct profile *profile;
	struct match_options match;
	struct optimiser_output output;
	struct optimiser_output symbol_order;
};

/* What to tell the user once the files are in place, such as the command that reads them. */

struct export_job;

struct optimiser_format {
	const char *name;
	bool uses_contexts;
	bool writes_symbol_order;
	struct error *(*write)(struct export_job *job);
	/* Only for a format that can hold several modules: comes after write() of each. */
	void (*finish)(struct export_job *job);
};

/* In the order of the choices. */
extern const struct optimiser_format optimiser_formats[];

/* Appends to `advice`, whose strings the caller frees. */
struct error *optimiser_export(const struct optimiser_format *format,
			       const struct optimiser_request *request, text_vec *advice);
