/* Manual pages in roff, made from the tables that parse the options. */
#include <ctype.h>

#include "cmds/cli/general.h"
#include "cmds/cli/usage.h"
#include "cmds/help/help.h"

/* Prints lines of text so that roff takes none of it for a request, an escape or typography. */
static void print_text(const char *text)
{
	static const char specials[] = "\\-'`^~";
	static const char *const escapes[] = { "e", "-", "(aq", "(ga", "(ha", "(ti" };
	for (const char *at = text; *at; at++) {
		bool starts_line = at == text || at[-1] == '\n';
		const char *special = strchr(specials, *at);
		if (starts_line && *at == '\n')
			fputs(".PP", stdout);
		else if (starts_line && *at == '.')
			fputs("\\&", stdout);
		if (special)
			printf("\\%s", escapes[special - specials]);
		else
			putchar(*at);
	}
}

static void print_line(const char *text)
{
	print_text(text);
	putchar('\n');
}

static void print_option(const struct option_spec *spec)
{
	fputs(".TP\n", stdout);
	if (spec->letter)
		printf("\\fB\\-%c\\fR, ", spec->letter);
	fputs("\\fB\\-\\-", stdout);
	print_text(spec->name);
	fputs(spec->operand ? "\\fR \\fI" : "", stdout);
	print_text(spec->operand ?: "");
	fputs("\\fR\n", stdout);
	print_line(spec->help);
}

static void print_title(const char *title)
{
	printf(".SS %s\n", title);
}

static void print_examples(const struct command_example *example)
{
	if (example)
		puts(".SH EXAMPLES");
	for (; example && example->line; example++) {
		printf(".TP\n%c", toupper((unsigned char)example->purpose[0]));
		print_text(example->purpose + 1);
		fputs(":\n.EX\n", stdout);
		print_line(example->line);
		puts(".EE");
	}
}

static void print_heading(const char *name, const char *summary)
{
	fputs(".TH ", stdout);
	for (const char *at = name; *at; at++)
		putchar(toupper((unsigned char)*at));
	printf(" 1 \"\" \"tracer " TRACER_VERSION
	       "\" \"Tracer Manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- ",
	       name);
	print_line(summary);
}

static void print_tool_page(void)
{
	print_heading("tracer", "trace the function calls of a program, and make it faster");
	puts(".SH SYNOPSIS\n.B tracer");
	print_line(usage_operands);
	puts(".SH DESCRIPTION");
	print_line(usage_description);
	puts(".SH COMMANDS");
	for (const struct command *const *command = commands; *command; command++) {
		printf(".TP\n.BR tracer\\-%s (1)\n", (*command)->name);
		print_line((*command)->summary);
	}
	puts(".SH OPTIONS\nEvery command takes these, before or after its name.");
	usage_list_options(general_groups, print_title, print_option);
	print_examples(usage_examples);
	puts(".SH SEE ALSO\n.BR tracer.data (5),\nand the manual in\n.I share/doc/tracer\n"
	     "under the installation's prefix.");
}

void print_manual(const struct command *command)
{
	if (!command) {
		print_tool_page();
		return;
	}
	AUTO_FREE char *name = format_string("tracer-%s", command->name);
	print_heading(name, command->summary);
	printf(".SH SYNOPSIS\n.B tracer %s\n[OPTION...]%s", command->name,
	       command->operands ? " " : "");
	print_line(command->operands ?: "");
	puts(".SH DESCRIPTION");
	print_line(command->description ?: command->summary);
	puts(".SH OPTIONS");
	usage_list_options(command->groups, print_title, print_option);
	usage_list_options(general_groups, print_title, print_option);
	print_examples(command->examples);
	puts(".SH SEE ALSO\n.BR tracer (1)");
}
