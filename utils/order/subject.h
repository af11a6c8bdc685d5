/* Decides which binary is to be ordered, and carries the profile to it. */
#pragma once

#include "utils/order/workload.h"

struct subject {
	const struct module *module; /* as it was traced */
	/* NULL if there is no --binary and the traced file is gone or changed. */
	struct build *build;
	struct workload *workload; /* never empty */
};

/*
 * Recordings of several builds with one file name all count. Logs how well each matched, and fails
 * if one falls below the options' minimum. The profile must outlive the result.
 */
struct error *subject_open(const struct profile *profile, const struct match_options *options,
			   bool needs_build, struct subject **out);
void subject_close(struct subject *subject);
DEFINE_AUTO(subject_close, struct subject *)
