/* Which of a profile's modules an order or an export is for. */
#pragma once

#include "utils/profile/match.h"

#define ALL_MODULES "all"

/*
 * Those that --module names, each once. Without it, the one that has the identity or the file name
 * of `build` (which may be NULL), or else the one with the most calls, which is then logged.
 */
struct error *modules_choose(const struct profile *profile, const struct match_options *options,
			     const struct build *build, u32_vec *modules);

/* Whether the options ask for whatever modules there are, so that an unfit one is no mistake. */
bool modules_are_all(const struct match_options *options);

/* The error for `what`, such as "--format bolt", having been given several. */
struct error *modules_refuse_several(const struct profile *profile, const u32_vec *modules,
				     const char *what);
