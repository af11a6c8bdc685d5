/* The steps that the optimisers' formats share. Each runs them in the order that it needs. */
#pragma once

#include "utils/optimise/counts/carry.h"
#include "utils/optimise/optimisers.h"
#include "utils/optimise/sample/tree.h"

struct sample_sum {
	struct sample_tree tree;
	const char *flags; /* that the consuming build needs; NULL until a module is added */
};

struct export_job {
	const struct optimiser_format *format;
	const struct optimiser_request *request;
	const struct profile *profile;
	FILE *out;
	char *out_word; /* its path, quoted for a shell */
	uint32_t module;
	struct binary *traced; /* NULL if it is gone, or the input is a profile file */
	struct binary *target; /* NULL unless --binary names another build */
	struct counts *counts; /* NULL until job_count() */
	text_vec *advice;
	struct sample_sum *samples; /* of the modules so far */
};

/* Gathers the counts, fits them to the traced binary, and translates them through its BAT note. */
struct error *job_count(struct export_job *job);

/* Carries the counts to the target if there is one, and applies job_require_match(). */
struct error *job_carry(struct export_job *job, const struct carry_policy *policy);

/* Reports the shares, and fails below --min-match. `fate` says what became of changed functions. */
struct error *job_require_match(struct export_job *job, const struct carry_shares *shares,
				const char *fate);

/* The traced binary, unless it is gone or BOLT had rewritten it. */
struct binary *job_own_binary(const struct export_job *job);

/* Fails unless job_own_binary() or the target is there, for a format that reads the binary. */
struct error *job_require_binary(const struct export_job *job);

/* The error for an export in which nothing would stand. */
struct error *job_is_empty(const struct export_job *job);

/* What has been said for another module is not repeated. */
PRINTF_LIKE(2) void job_advise(struct export_job *job, const char *format, ...);

/* Whether a name can stand as a word in a text profile. */
bool name_is_plain(const char *name);

struct error *write_fdata(struct export_job *job);
struct error *write_fdata_nolbr(struct export_job *job);
struct error *write_bolt_yaml(struct export_job *job);
struct error *write_propeller(struct export_job *job);
struct error *write_sample(struct export_job *job);
struct error *write_sample_cs(struct export_job *job);
struct error *write_probe(struct export_job *job);
void finish_nested_samples(struct export_job *job);
void finish_context_samples(struct export_job *job);
