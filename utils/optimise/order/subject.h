/* Decides which binaries are to be ordered, and carries the profile to each. */
#pragma once

#include "utils/optimise/order/workload.h"

struct subject {
	const struct module *module; /* as it was traced */
	/* NULL if there is no --binary and the traced file is gone or changed. */
	struct build *build;
	struct workload *workload; /* never empty */
};

typedef VEC(struct subject *) subject_vec;

/*
 * One for each chosen module, or with --binary one for all of them. `only_one`, unless NULL, names
 * what cannot take several. Recordings of several builds with one file name all count. Logs how
 * well each matched, and fails if one falls below the options' minimum. The profile must outlive
 * them.
 */
struct error *subjects_open(const struct profile *profile, const struct match_options *options,
			    const char *only_one, subject_vec *out);
void subjects_close(subject_vec *subjects);

/* The same for `purpose`, which needs a single subject that has its build. */
struct error *subject_open(const struct profile *profile, const struct match_options *options,
			   const char *purpose, struct subject **out);
void subject_close(struct subject *subject);
DEFINE_AUTO(subject_close, struct subject *)

const char *subject_path(const struct subject *subject);
