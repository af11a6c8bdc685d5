/* main() and the table of commands. */
#include <signal.h>
#include <stdio.h>

#include "cmds/cli/command.h"
#include "cmds/cli/dispatch.h"
#include "cmds/cli/messages.h"
#include "cmds/cli/terminal.h"

extern const struct command live_command, record_command, replay_command, report_command,
	annotate_command, explain_command, graph_command, info_command, dump_command, tui_command,
	view_command, optimize_command, order_command, export_command, merge_command, diff_command,
	script_command, help_command;

const struct command *const commands[] = {
	&live_command,
	&record_command,
	&replay_command,
	&report_command,
	&annotate_command,
	&explain_command,
	&graph_command,
	&info_command,
	&dump_command,
	&script_command,
	&tui_command,
	&view_command,
	&optimize_command,
	&order_command,
	&export_command,
	&merge_command,
	&diff_command,
	&help_command,
	NULL,
};

static void do_nothing(int number)
{
	(void)number;
}

/* Past `ulimit -f`, a write then fails as on a full disk. A program would inherit SIG_IGN. */
static void survive_size_limit(void)
{
	if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	messages_start();
	survive_size_limit();
	struct error *error = command_dispatch(argc, argv, &status);

	if (!error && (fflush(stdout) || ferror(stdout)))
		error = error_errno("cannot write the output");
	terminal_finish_pager();
	int failure = error ? messages_show_failure(error) : EXIT_SUCCESS;

	return status ?: failure;
}
