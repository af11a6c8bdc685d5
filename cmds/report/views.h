/* The tables that `report` can print, one to a file, and what they share. */
#pragma once

#include "cmds/report/options.h"
#include "cmds/report/table.h"
#include "utils/base/output.h"
#include "utils/profile/cpu_usage.h"
#include "utils/profile/percentile.h"

struct report {
	const struct report_options *options;
	struct reading_options *reading;
	struct output *output;
};

/* Call it once the inputs have been read. */
struct error *report_start_output(const struct report *report, struct table_style *style);

struct error *check_function_options(const struct report_options *options);
struct error *check_task_options(const struct report_options *options);

struct error *report_functions(const struct report *report);
struct error *report_diff(const struct report *report);
struct error *report_tasks(const struct report *report);
struct error *report_slowest(const struct report *report);
struct error *report_locks(const struct report *report);
struct error *report_breakdown(const struct report *report);
struct error *report_advice(const struct report *report);

/* inputs.c: sums traces and profiles. Set the first members as needed, and zero the rest. */
struct totals {
	struct summary summary;
	struct percentile_search *percentiles; /* owned */
	bool wants_cpus;
	bool may_take_own_times;
	const char *needs_calls; /* what makes a profile not enough, such as "p50" */
	struct cpu_usage cpus;
	char *command_line; /* of the first input that has one */
	uint64_t hook_cost_ps; /* likewise */
	bool is_throttled; /* any of them */
};

struct error *totals_load(struct totals *totals, const struct report *report,
			  const profile_input_vec *inputs);
void totals_free(struct totals *totals);
#define AUTO_TOTALS __attribute__((cleanup(totals_free)))

struct report_input {
	struct tracer_calls *calls; /* the caller frees them, even after an error */
	uint64_t weight;
	uint64_t hook_cost_ps; /* for --compensate */
};

/* Opens a trace for its self times. */
struct error *report_open_input(const struct report *report, const char *path, const char *purpose,
				unsigned flags, struct report_input *input);

/* functions.c: the usual table, unsorted. `command_line` gets a string to free, or NULL. */
struct error *load_function_table(const struct report *report, const profile_input_vec *inputs,
				  struct table *table, struct sort_keys *keys, char **command_line);
