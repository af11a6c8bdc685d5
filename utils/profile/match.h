/*
 * Carries the functions of one module of a profile to a build: by address if it is the very build
 * that was traced, else by name, then by stem, each time preferring the same source file.
 */
#pragma once

#include "utils/profile/build.h"
#include "utils/profile/profile.h"

#define DEFAULT_MIN_MATCH 80.0

/* What the user asks for: --module, --binary and --min-match. */
struct match_options {
	string_vec modules;
	const char *binary;
	double min_percent;
};

enum match_kind { MATCH_NONE, MATCH_BY_ADDRESS, MATCH_BY_NAME, MATCH_BY_STEM };

struct function_match {
	const struct elf_function *function; /* NULL for MATCH_NONE */
	enum match_kind kind;
};

struct match_share {
	uint64_t matched;
	uint64_t total;
};

struct profile_match {
	const struct module *module;
	const struct build *build;
	bool is_same_build;
	struct function_match *functions; /* one for each function of the profile */
	/* Of the module's functions that ran, library calls aside. */
	struct match_share function_share;
	struct match_share call_share;
	uint64_t matched_by_stem;
};

/* The profile and the build must outlive the result. */
struct profile_match *profile_match_new(const struct profile *profile, uint32_t module,
					const struct build *build);
void profile_match_free(struct profile_match *match);
DEFINE_AUTO(profile_match_free, struct profile_match *)

void match_share_add(struct match_share *share, uint64_t amount, bool is_matched);
/* In percent, rounded down to a tenth so that only everything is 100. */
double match_percent(struct match_share share);

/* "matched 97.2% of functions (…) and 99.9% of calls to PATH". The caller frees it. */
char *profile_match_describe(const struct profile_match *match);

/* Fails, naming both builds, if less than `min_percent` of the calls matched. */
struct error *profile_match_require(const struct profile_match *match, double min_percent);
