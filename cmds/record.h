/* `record`, for live mode to reuse. */
#pragma once

#include "cmds/cli/command.h"
#include "cmds/options/filter.h"
#include "cmds/options/patching.h"
#include "utils/record/recorder.h"

struct record_options {
	struct recorder_options recorder;
	bool shows_time;
	bool keeps_pid;
};

/* For a struct record_options. */
extern const struct option_spec record_option_rows[];
#define RECORD_GROUPS(offset) \
	{ "Recording", record_option_rows, offset }, \
		FILTER_GROUP((offset) + offsetof(struct record_options, recorder.filter)), \
		PATCHING_GROUP((offset) + offsetof(struct record_options, recorder.plan.patching))

/* Runs the operands, reports a crash, and sets the invocation's status to the program's. */
struct error *record_run(struct record_options *options, struct invocation *invocation,
			 struct recorder_result *result);
/* As a shell gives it. */
int exit_status_of(int wait_status);
