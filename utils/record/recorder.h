/* Runs a program, or attaches to one, and records it until it and all its descendants have ended.
 */
#pragma once

#include "utils/record/crash_report.h"
#include "utils/record/recording.h"
#include "utils/record/target/attach.h"
#include "utils/record/target/signal_triggers.h"

struct recorder_options {
	struct launch_options launch;
	struct attach_options attach;
	struct recording_options recording;
	struct filter_options filter;
	struct plan_options plan; /* the recorder fills in what follows from the others */
	struct signal_triggers signal_triggers;
	enum clock_choice clock;
	bool keeps_stdout; /* open for the caller, though the program may close its own */
	const char *version;
	char *const *own_arguments; /* the recorder's command line */
};

struct recorder_result {
	bool has_run;
	int wait_status;
	uint64_t calls;
	uint64_t bytes;
	uint64_t elapsed_ns;
	struct tracing_cost cost;
	struct crash_report crash;
	char nameless_module[SESSION_NAME_SIZE]; /* see names_lacking_module(); or empty */
};

/* `result` holds what is known even after a failure, such as a full disk. */
struct error *recorder_run(struct recorder_options *options, struct recorder_result *result);
