/* main() and the table of commands. */
#include <stdio.h>

#include "cmds/cli/command.h"
#include "cmds/cli/terminal.h"
#include "utils/base/log.h"

extern const struct command live_command, record_command, replay_command, report_command,
	graph_command, info_command, dump_command, tui_command, view_command, order_command,
	export_command, merge_command, help_command;

const struct command *const commands[] = {
	&live_command,	 &record_command,
	&replay_command, &report_command,
	&graph_command,	 &info_command,
	&dump_command,	 &tui_command,
	&view_command,	 &order_command,
	&export_command, &merge_command,
	&help_command,	 NULL,
};

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	struct error *error = command_dispatch(argc, argv, &status);

	if (!error && (fflush(stdout) || ferror(stdout)))
		error = error_errno("cannot write the output");
	terminal_finish_pager();
	if (!error)
		return status;
	log_notice("%s", error->message);
	status = status ?: error->exit_status ?: EXIT_FAILURE;
	error_free(error);
	return status;
}
