#pragma once

#include "cmds/options/reading.h"

/* A zeroed one gives the defaults. */
struct replay_options {
	const char *fields;
	const char *output;
	uint64_t column_offset;
	bool has_column_offset;
	bool column_view;
	bool task_newline;
	bool flat;
	bool fold;
	bool follow;
	bool libname;
	bool srcline;
	bool event_full;
	bool no_args;
	bool no_callsite;
	bool no_comment;
	bool no_merge;
};
