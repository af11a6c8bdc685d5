/* Gathers what `info` shows about the machine and the run, and states it in the trace. */
#pragma once

#include <sys/resource.h>

#include "utils/plan/options.h"
#include "utils/trace/format/writer.h"

/*
 * Call it once the program has been started, so as not to delay that. `argv` is the recorder's own
 * command line, ending in NULL, and `program` the path that was run.
 */
void run_info_write_start(struct trace_writer *writer, const char *version, char *const *argv,
			  const char *program);
/* `wait_status` and `usage` are as wait4() gives them. */
void run_info_write_end(struct trace_writer *writer, int wait_status, uint64_t elapsed_ns,
			const struct rusage *usage);
/* The -A, -R and -a options. */
void run_info_write_captures(struct trace_writer *writer, const struct filter_options *filter,
			     bool auto_args);
/* The options that decide which calls are recorded, for `diff` to compare. */
void run_info_write_selection(struct trace_writer *writer, const struct filter_options *filter,
			      const struct plan_options *plan);
