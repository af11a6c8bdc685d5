/* --module, --binary and --min-match, into a struct match_options. */
#pragma once

#include "cmds/cli/options.h"
#include "utils/profile/match.h"

extern const struct option_spec match_rows[];

#define MATCH_OPTION_GROUP(type, member) \
	{ \
		"The binary", match_rows, offsetof(type, member) \
	}
#define MATCH_OPTION_DEFAULTS \
	{ \
		.min_percent = DEFAULT_MIN_MATCH \
	}
