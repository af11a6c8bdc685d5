/* tracer script: gives each entry, exit and event to a script's callbacks. */
#include "cmds/script/run.h"

struct script_options {
	struct reading_options reading;
	const char *script;
	bool no_args;
};

static struct error *run(struct invocation *invocation)
{
	struct script_options *options = invocation->options;

	if (!options->script)
		return error_new(
			"no script was given; name one, as in 'tracer script -S count.py'");
	return script_run(options->script, options->no_args, &options->reading, invocation);
}

#define AT(member) offsetof(struct script_options, member)

static const struct option_spec rows[] = {
	SCRIPT_ROW(AT(script), "run the callbacks of this Python file"),
	{ "no-args", 0, NULL, option_set, AT(no_args), "leave out arguments and results" },
	/* command_dispatch() has gone to live mode by the time that this would be parsed. */
	{ "record", 0, NULL, option_ignore, 0,
	  "first record the operands as a program, with live mode's options" },
	{ 0 },
};

const struct command script_command = {
	.name = "script",
	.operands = "[ARG...]",
	.summary = "run a Python script on each entry, exit and event",
	.description =
		"Calls the script's uftrace_begin(ctx), then uftrace_entry(ctx), uftrace_exit(ctx) and\n"
		"uftrace_event(ctx) in time order, then uftrace_end(). It runs in the python3 on PATH,\n"
		"and finds the operands in the first ctx[\"cmds\"]. For a new script, `import tracer`\n"
		"is simpler and faster.",
	.examples =
		(const struct command_example[]){
			{ "tracer script -S count.py -F parse",
			  "run count.py on parse and its callees" },
			{ "tracer script -S count.py --record -- ./program", "record a run first" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Script", rows, 0 },
						 READING_GROUPS(AT(reading)),
						 { 0 } },
	.options_size = sizeof(struct script_options),
	.runs_program = true,
	.run = run,
};
