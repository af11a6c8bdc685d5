/* The options that every command accepts. A command's own option of the same name comes first. */
#pragma once

#include "cmds/cli/options.h"

/* Read before the other options, by command_dispatch(). */
#define OPTION_FILE_OPTION "opt-file"

enum color_choice { COLOR_AUTO, COLOR_YES, COLOR_NO };

struct general_options {
	bool wants_help;
	bool wants_version;
	bool no_pager;
	enum color_choice color;
	const char *libmcount_path;
};

extern struct general_options general;
/* Their parsers ignore the field that they are given. */
extern const struct option_group general_groups[];
