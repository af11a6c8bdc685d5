/* tracer info: what a trace says of its machine, program and threads. */
#include "cmds/cli/command.h"
#include "cmds/info/print.h"
#include "cmds/options/filter.h"
#include "cmds/options/output.h"
#include "cmds/options/reading.h"

struct info_options {
	struct reading_options reading;
	bool symbols;
	bool tasks;
	bool system;
	bool contents;
	bool unpatched;
	enum demangle_mode demangle;
	const char *output;
};

#define AT(member) offsetof(struct info_options, member)

static const struct option_spec view_rows[] = {
	{ "symbols", 0, NULL, option_set, AT(symbols),
	  "list the functions, variables and library calls of the traced program, or of PROGRAM" },
	{ "task", 0, NULL, option_set, AT(tasks), "list the threads and processes" },
	{ "system", 0, NULL, option_set, AT(system), "describe only the machine" },
	{ "contents", 0, NULL, option_set, AT(contents), "add the trace's mode, size and calls" },
	{ "unpatched", 0, NULL, option_set, AT(unpatched),
	  "list the functions that could not be patched, with the reasons" },
	{ "demangle", 0, DEMANGLE_CHOICES, option_demangle, AT(demangle),
	  "how the lists show C++ and Rust names (default: simple)" },
	OUTPUT_ROW(AT(output)),
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct info_options *options = invocation->options;
	const char *program = invocation->operands.count ? invocation->operands.items[0] : NULL;
	AUTO(tracer_close) struct tracer_trace *input = NULL;
	AUTO_OUTPUT struct output output = { 0 };
	bool has_color;

	if (invocation->operands.count > options->symbols)
		return error_new(
			"info takes a program only with --symbols, and only one; name a trace with -d");
	if (!program) {
		TRY(reading_settle_single_input(&options->reading, "info"));
		TRY(library_open(options->reading.inputs.items[0].path, &options->reading.selection,
				 0, &input));
	}
	struct trace *trace = input ? library_trace(input) : NULL;

	TRY(open_result(options->output, true, &output, &has_color));
	if (program)
		TRY(info_print_file_symbols(program, options->demangle, output.stream));
	else if (options->symbols)
		info_print_symbols(trace, options->demangle, output.stream);
	else if (options->unpatched)
		TRY(info_print_unpatched(trace, options->demangle, output.stream));
	else if (options->tasks)
		info_print_tasks(trace, output.stream);
	else if (options->system)
		info_print_system(trace, output.stream);
	else
		info_print(trace, options->contents, output.stream);
	return output_commit(&output);
}

const struct command info_command = {
	.name = "info",
	.operands = "[PROGRAM]",
	.summary = "print what a trace says of its machine, program and threads",
	.description =
		"Prints when, where and how a trace was recorded, how the program ended, what it "
		"cost, and whether anything is missing from the trace.",
	.examples =
		(const struct command_example[]){
			{ "tracer info", "the machine and the run" },
			{ "tracer info --task",
			  "each thread, with its start and its share of the trace" },
			{ "tracer info --symbols", "the names that patterns can match" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			{ "Input", single_input_rows, AT(reading) },
			{ "Views", view_rows, 0 },
			{ 0 },
		},
	.options_size = sizeof(struct info_options),
	.run = run,
};
