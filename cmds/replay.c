/* `tracer replay`: prints the calls in time order. cmds/replay/line.h describes its stages. */
#include "cmds/replay.h"

#include "cmds/cli/command.h"
#include "cmds/cli/terminal.h"
#include "cmds/options/nameless.h"
#include "cmds/options/output.h"
#include "cmds/replay/line.h"
#include "utils/base/units.h"
#include "utils/trace/names.h"

#define MAX_COLUMN_OFFSET 1000

static struct error *parse_column_offset(void *field, const char *value)
{
	struct replay_options *options = field;
	options->has_column_offset = true;
	TRY(parse_count(value, &options->column_offset));
	if (options->column_offset > MAX_COLUMN_OFFSET)
		return error_new("%s levels is too wide; give at most %d", value,
				 MAX_COLUMN_OFFSET);
	return NULL;
}

#define AT(member) offsetof(struct replay_options, member)

const struct option_spec replay_option_rows[] = {
	{ "output-fields", 'f', "FIELD,...", option_string, AT(fields),
	  "columns: duration tid addr time delta elapsed task module, +FIELD or none" },
	{ "fold", 0, NULL, option_set, AT(fold),
	  "print a repeated subtree once, with a count, thread by thread" },
	{ "srcline", 0, NULL, option_set, AT(srcline), "show where each function is defined" },
	{ "libname", 0, NULL, option_set, AT(libname), "show the library of a library call" },
	{ "no-args", 0, NULL, option_set, AT(no_args), "leave out arguments and return values" },
	{ "no-callsite", 0, NULL, option_set, AT(no_callsite), "leave out recorded call sites" },
	{ "no-comment", 0, NULL, option_set, AT(no_comment), "leave out the name after a }" },
	{ "no-merge", 0, NULL, option_set, AT(no_merge), "give even a leaf call two lines" },
	{ "column-view", 0, NULL, option_set, AT(column_view), "give each thread a column" },
	{ "column-offset", 0, "N", parse_column_offset, 0,
	  "set those columns N levels apart (default: 8)" },
	{ "task-newline", 0, NULL, option_set, AT(task_newline),
	  "leave a line empty where the thread changes" },
	{ "event-full", 0, NULL, option_set, AT(event_full), "show events outside any call too" },
	{ "flat", 0, NULL, option_set, AT(flat), "print numbered records, with no nesting" },
	{ 0 },
};

struct error *replay_check_options(const struct replay_options *options)
{
	if (options->fold && options->flat)
		return error_new("--flat has no subtrees to fold; leave out --fold or --flat");
	return columns_choose(options->fields, &(struct selection_options){ 0 }, &(uint64_t){ 0 });
}

struct error *replay_run(const struct replay_options *options, struct reading_options *reading)
{
	uint64_t columns;
	TRY(replay_check_options(options));
	TRY(columns_choose(options->fields, &reading->selection, &columns));
	/* The scheduler would make no two subtrees alike. */
	reading->selection.filter.no_sched |= options->fold;
	reading->selection.filter.no_outer_sched = !options->event_full;
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	TRY(reading_open(reading,
			 SELECT_LONGJMP_AS_RETURN | (options->event_full ? SELECT_ALL_NOTES : 0) |
				 (options->follow ? SELECT_FOLLOW : SELECT_EXTERNAL_MESSAGES),
			 "replay", &calls));
	struct selection *selection = calls->selection;
	if (options->srcline && !options->follow)
		warn_without_sources(selection->catalog);
	nameless_module_advise(names_lacking_module(selection->catalog));

	AUTO_OUTPUT struct output output = { 0 };
	bool has_color;
	TRY(open_result(options->output, !options->follow, &output, &has_color));
	AUTO(line_printer_free)
	struct line_printer *printer =
		line_printer_new(options, selection, columns, output.stream, has_color);
	TRY(replay_tasks(options, selection, printer));
	return output_commit(&output);
}

struct command_options {
	struct reading_options reading;
	struct replay_options replay;
};

static const struct option_spec destination_rows[] = {
	{ "follow", 0, NULL, option_set, AT(follow),
	  "keep printing while the program is being recorded" },
	OUTPUT_ROW(AT(output)),
	TEXT_FORMAT_ROW,
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct command_options *options = invocation->options;
	return replay_run(&options->replay, &options->reading);
}

const struct command replay_command = {
	.name = "replay",
	.summary = "print the recorded calls in time order",
	.description =
		"Prints each call with its duration, nested as in C. Threads are merged by time, "
		"each with its own indentation. Calls that never returned are listed at the end.",
	.examples =
		(const struct command_example[]){
			{ "tracer replay -F main -D 2", "main and what it calls directly" },
			{ "tracer replay -t 1ms",
			  "only the calls that took a millisecond or more" },
			{ "tracer replay --fold", "each loop's calls once, with a count" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			READING_GROUPS(offsetof(struct command_options, reading)),
			{ "Layout", replay_option_rows, offsetof(struct command_options, replay) },
			{ "Output", destination_rows, offsetof(struct command_options, replay) },
			{ 0 },
		},
	.options_size = sizeof(struct command_options),
	.run = run,
};
