#include "cmds/cli/command.h"

#include <sys/wait.h>

#include "utils/base/text.h"

const struct command *command_find(const char *name)
{
	for (const struct command *const *command = commands; *command; command++) {
		if (!strcmp((*command)->name, name))
			return *command;
	}
	return NULL;
}

struct error *command_suggest(const char *word)
{
	struct near_names near = { .typed = word };

	for (const struct command *const *command = commands; *command; command++)
		near_names_offer(&near, (*command)->name);
	AUTO_FREE char *names = near_names_list(&near, "");

	return names ? error_new("'%s' is no command or program; did you mean %s?", word, names) :
		       NULL;
}

int exit_status_of(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
