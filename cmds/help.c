/* tracer help: the option tables as help, as manual pages and as completions. */
#include "cmds/help/help.h"
#include "cmds/cli/usage.h"

struct help_options {
	bool as_manual;
	bool lists_commands;
	bool completes;
};

static struct error *run(struct invocation *invocation)
{
	const struct help_options *options = invocation->options;
	const string_vec *words = &invocation->operands;
	if (options->completes) {
		print_completions(words->items, words->count);
		return NULL;
	}
	if (options->lists_commands) {
		for (const struct command *const *command = commands; *command; command++)
			puts((*command)->name);
		return NULL;
	}
	if (words->count > 1)
		return error_new("help takes one command, but got '%s' too; ask for one at a time",
				 words->items[1]);
	const struct command *command = words->count ? command_find(words->items[0]) : NULL;
	if (words->count && !command)
		return command_suggest(words->items[0]) ?:
			       error_new("'%s' is no command; 'tracer help' lists them",
					 words->items[0]);
	if (options->as_manual)
		print_manual(command);
	else
		usage_print(command);
	return NULL;
}

#define FIELD(name) offsetof(struct help_options, name)

static const struct option_spec options[] = {
	{ "man", 0, NULL, option_set, FIELD(as_manual), "print the manual page's roff source" },
	{ "list", 0, NULL, option_set, FIELD(lists_commands), "print the names of the commands" },
	{ "complete", 0, NULL, option_set, FIELD(completes),
	  "complete the last of the words after --, for a shell" },
	{ 0 },
};

const struct command help_command = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "explain a command",
	.description =
		"Prints a command's options and examples, or with no command the list of them.",
	.examples =
		(const struct command_example[]){
			{ "tracer help replay", "see what replay can do" },
			{ "tracer help --man replay | man -l -",
			  "read its manual page without installing it" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Options", options, 0 }, { 0 } },
	.options_size = sizeof(struct help_options),
	.run = run,
};
