/* `replay`, for live mode to reuse. */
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

/* For a struct replay_options: how the calls are laid out. */
extern const struct option_spec replay_option_rows[];

/* Finds the mistakes that need no trace, so that live mode can before it runs the program. */
struct error *replay_check_options(const struct replay_options *options);
struct error *replay_run(const struct replay_options *options, struct reading_options *reading);
