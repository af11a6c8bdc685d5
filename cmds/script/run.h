/* Runs a Python script that has uftrace's callbacks, in a python3 of its own. */
#pragma once

#include "cmds/cli/command.h"
#include "cmds/options/reading.h"

/* For a const char *. */
#define SCRIPT_ROW(offset, help) \
	{ \
		"script", 'S', "FILE", option_string, offset, help \
	}

/* Finds the mistakes that need no trace, so that a recording can before it runs the program. */
struct error *script_check(const char *path);

/* The operands become the script's. Its exit status becomes the invocation's, unless that is set.
 */
struct error *script_run(const char *path, bool no_args, struct reading_options *reading,
			 struct invocation *invocation);
