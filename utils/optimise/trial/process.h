/* Runs one command to its end, in a process group that the workspace stops if tracer is stopped. */
#pragma once

#include "utils/base/vec.h"

enum metric { METRIC_WALL_NS, METRIC_CPU_NS, METRIC_PEAK_BYTES, METRIC_FAULTS, METRIC_COUNT };

struct process {
	const char *const
		*words; /* a NULL follows the last; the first is looked up as by `record` */
	char *const *settings; /* NAME=VALUE for its environment, then NULL; or NULL */
	bool takes_input; /* tracer's own stdin, the same at every run; otherwise there is none */
	const char *progress; /* to show, with the time so far; not for a run that is timed */
	uint64_t limit_ns; /* after which its group is killed, or 0 */

	bool was_too_slow;
	int status; /* as wait() gives it */
	uint64_t cost[METRIC_COUNT]; /* with its children; the peak is that of the largest */
};

/* Its stdout and stderr go to these two files, in place of the last command's. */
const char *process_output_path(void);
const char *process_errors_path(void);

/* Fails only if it could not be run. */
struct error *process_run(struct process *process);

/* "exit status 2", "signal 11 (Segmentation fault)". The caller frees it. */
char *process_status_text(int status);
/* The last line of the last command's stderr, or else of its stdout. The caller frees it. */
char *process_last_words(void);
/* Logs the last `count` lines of both. */
void process_log_tail(size_t count);

#define SHELL_PATH "/bin/sh"
/* Near enough to find the paths in a command. */
#define SHELL_WORD_ENDS " \t\n;&|()<>'\"`="
