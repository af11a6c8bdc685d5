/* tracer live: records a program, and shows the trace at once. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cmds/cli/messages.h"
#include "cmds/options/list_events.h"
#include "cmds/options/times.h"
#include "cmds/record.h"
#include "cmds/replay.h"
#include "cmds/report.h"
#include "utils/base/file.h"
#include "utils/base/leftovers.h"
#include "utils/base/path.h"

struct live_options {
	struct record_options record;
	struct reading_options reading;
	struct replay_options replay;
	struct report_options report;
	bool wants_report;
	bool keeps_trace;
	const char *scratch; /* the temporary directory, if there is one */
};

#define FIELD(name) offsetof(struct live_options, name)

static const struct option_spec live_option_rows[] = {
	{ "report", 0, NULL, option_set, FIELD(wants_report), "print a report before the replay" },
	{ "record", 0, NULL, option_set, FIELD(keeps_trace), "keep the trace, as record does" },
	{ 0 },
};

/* The recorder has done the selecting. What is left is how names look. */
static void keep_what_shows(const struct filter_options *recorded, struct filter_options *shown)
{
	*shown = (struct filter_options){ .arguments = recorded->arguments,
					  .style = recorded->style,
					  .ignored_actions = ~(uint32_t)ACTION_COLOR };
}

static struct error *show(struct live_options *options)
{
	const struct recorder_options *recorder = &options->record.recorder;
	bool has_calls = record_mode_content(recorder->recording.mode) != HOLDS_PROFILE;

	VEC_PUSH(&options->reading.inputs, { recorder->recording.directory, 1 });
	keep_what_shows(&recorder->filter, &options->reading.selection.filter);
	if (options->wants_report && has_calls)
		puts("#\n# tracer report\n#");
	if (options->wants_report || !has_calls)
		TRY(report_run(&options->report, &options->reading));
	if (options->wants_report && has_calls)
		puts("\n#\n# tracer replay\n#");
	return has_calls ? replay_run(&options->replay, &options->reading) : NULL;
}

static struct error *record_and_show(struct live_options *options, struct invocation *invocation)
{
	struct recorder_result result;

	options->record.recorder.keeps_stdout = true;
	TRY(record_run(&options->record, invocation, &result));
	if (!result.calls && !options->record.recorder.filter.probes.count &&
	    record_mode_content(options->record.recorder.recording.mode) == HOLDS_CALLS) {
		log_warning("no calls were recorded; " HOW_TO_GET_CALLS);
		return NULL;
	}
	/* Under --keep-pid this is no longer the process that made it. */
	if (options->scratch)
		leftover_add(options->scratch);
	if (options->record.script)
		return record_run_script(&options->record, &options->reading, invocation);
	return show(options);
}

static struct error *check_program(const char *name)
{
	AUTO_FREE char *path = NULL;
	struct error *missing = path_find_program(name, &path);
	struct error *misspelt = missing && missing->code == ENOENT ? command_suggest(name) : NULL;

	if (misspelt)
		error_free(missing);
	return misspelt ?: missing;
}

static struct error *run(struct invocation *invocation)
{
	struct live_options *options = invocation->options;
	struct recording_options *recording = &options->record.recorder.recording;

	if (options->record.lists_events)
		return list_events(invocation->operands.count ? invocation->operands.items[0] :
								NULL);
	if (invocation->operands.count)
		TRY(check_program(invocation->operands.items[0]));
	options->replay.srcline = options->report.srcline =
		options->record.recorder.plan.wants_sources;
	/* -f is replay's, but these two words mean something to both. */
	const char *fields = options->replay.fields ?: "";

	if (!strcmp(fields, "none") || !strcmp(fields, "all"))
		options->report.fields = fields;
	TRY(replay_check_options(&options->replay));
	TRY(report_check_options(&options->report));
	if (options->keeps_trace && !recording->directory)
		recording->directory = DEFAULT_TRACE_DIRECTORY;
	if (recording->directory)
		return record_and_show(options, invocation);
	AUTO_FREE char *scratch = format_string("%s/tracer-live-XXXXXX", temporary_directory());

	if (!mkdtemp(scratch))
		return error_hint(error_errno("cannot make %s", scratch),
				  "set TMPDIR, or name a directory with -d");
	leftover_add(options->scratch = scratch);
	AUTO_FREE char *directory = format_string("%s/trace", scratch);

	recording->directory = directory;
	struct error *error = record_and_show(options, invocation);

	log_and_free(file_remove_tree(scratch));
	leftover_forget(scratch);
	return error;
}

const struct command live_command = {
	.name = "live",
	.operands = "[--] PROGRAM [ARG...] | -p PID",
	.summary = "record a program and replay it at once (the default)",
	.description =
		"Records PROGRAM and replays its calls when it has ended, whether or not it\n"
		"succeeded. The trace is then thrown away, unless --record or -d is given. The\n"
		"exit status is the program's.",
	.examples =
		(const struct command_example[]){
			{ "tracer -F main -D 2 --no-libcall -- ./program", "show what main calls" },
			{ "tracer -t 1ms --report -- ./program",
			  "show the slow calls, and a table of them" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			RECORD_GROUPS(FIELD(record)),
			{ "Layout", replay_option_rows, FIELD(replay) },
			{ "Times and threads", extent_rows, FIELD(reading) },
			TIMES_GROUP(FIELD(reading)),
			{ "Report", live_option_rows, 0 },
			{ "Report", report_option_rows, FIELD(report) },
			{ 0 },
		},
	.options_size = sizeof(struct live_options),
	.runs_program = true,
	.run = run,
};
