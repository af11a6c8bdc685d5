#include "cmds/cli/usage.h"

#include <stdio.h>

#include "cmds/cli/general.h"

enum { HELP_COLUMN = 32 };

const char tracer_version[] =
	"v" TRACER_VERSION " ( " TRACER_ARCH " dwarf tui perf sched dynamic )";

const char usage_operands[] = "[COMMAND] [OPTION...] [--] [PROGRAM [ARG...]]";
const char usage_description[] =
	"Traces the function calls of a program. With no command, does what live does.";
const struct command_example usage_examples[] = {
	{ "tracer record -- ./program", "record a run in tracer.data" },
	{ "tracer explain", "sum it up on one screen" },
	{ "tracer replay -D 3", "show its calls, three levels deep" },
	{ "tracer report", "list the functions that took the most time" },
	{ "tracer order -o order.txt", "write a function order for the linker" },
	{ 0 },
};

static void print_option(const struct option_spec *spec)
{
	int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");

	width += printf("--%s%s%s", spec->name, spec->operand ? " " : "", spec->operand ?: "");
	if (width > HELP_COLUMN - 2) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

void usage_list_options(const struct option_group *group, void (*show_title)(const char *),
			void (*show_option)(const struct option_spec *))
{
	for (const char *title = ""; group && group->options; group++) {
		for (const struct option_spec *spec = group->options; spec->name; spec++) {
			if (!spec->help)
				continue;
			if (strcmp(title, group->title) != 0)
				show_title(group->title);
			title = group->title;
			show_option(spec);
		}
	}
}

static void print_title(const char *title)
{
	printf("\n%s:\n", title);
}

static void print_groups(const struct option_group *groups)
{
	usage_list_options(groups, print_title, print_option);
}

static void print_examples(const struct command_example *example)
{
	if (example)
		puts("\nExamples:");
	for (; example && example->line; example++)
		printf("  # %s\n  %s\n", example->purpose, example->line);
}

static void print_overview(void)
{
	printf("Usage: tracer %s\n\n%s\n\nCommands:\n", usage_operands, usage_description);
	for (const struct command *const *command = commands; *command; command++)
		printf("  %-10s%s\n", (*command)->name, (*command)->summary);
	print_groups(general_groups);
	print_examples(usage_examples);
	puts("\n'tracer help COMMAND' gives a command's options.");
}

void usage_print(const struct command *command)
{
	if (!command) {
		print_overview();
		return;
	}
	printf("Usage: tracer %s [OPTION...]%s%s\n\n%s\n", command->name,
	       command->operands ? " " : "", command->operands ?: "",
	       command->description ?: command->summary);
	print_groups(command->groups);
	print_groups(general_groups);
	print_examples(command->examples);
}

void usage_print_version(void)
{
	printf("tracer %s\n", tracer_version);
}
