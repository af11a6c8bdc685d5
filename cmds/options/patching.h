/* The options of record and live mode that choose which functions and programs get hooks. */
#pragma once

#include "cmds/cli/options.h"
#include "utils/plan/planner.h"

/* For a struct patch_options. */
extern const struct option_spec patching_option_rows[];
#define PATCHING_GROUP(offset) \
	{ \
		"Patching", patching_option_rows, offset \
	}
