/* `record`, for live mode to reuse. */
#pragma once

#include "cmds/cli/command.h"
#include "cmds/options/filter.h"
#include "cmds/options/patching.h"
#include "cmds/options/reading.h"
#include "utils/record/recorder.h"

struct record_options {
	struct recorder_options recorder;
	const char *script;
	bool shows_time;
	bool keeps_pid;
	bool lists_events; /* and records nothing */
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
/* Runs -S on what has been recorded. `reading` has no input yet. */
struct error *record_run_script(const struct record_options *options,
				struct reading_options *reading, struct invocation *invocation);
