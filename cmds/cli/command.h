/* A command: its words for the help, its options and its entry point. */
#pragma once

#include "cmds/cli/options.h"

struct invocation {
	void *options; /* the command's own struct */
	string_vec operands; /* a NULL follows the last */
	char *const *command_line; /* as it was typed */
	int status; /* to exit with; a returned error turns 0 into 1 */
};

struct command_example {
	const char *line; /* "tracer report -s self"; NULL ends the list */
	const char *purpose;
};

struct command {
	const char *name;
	const char *operands; /* "[FUNC]", or NULL if it takes none */
	const char *summary; /* one line, in lower case */
	const char *description; /* plain paragraphs, with a blank line between two */
	const struct command_example *examples;
	const struct option_group *groups; /* the general options are added to these */
	size_t options_size;
	const void *defaults; /* a struct of that size, or NULL for zeroes */
	int mistake_status; /* for a wrong option, if 1 means something else */
	bool runs_program; /* its options end at the first operand */
	struct error *(*run)(struct invocation *invocation);
};

/* Every command, in the order of the help, and then NULL. */
extern const struct command *const commands[];

const struct command *command_find(const char *name);
/* An error for a word that is no command, which names the near ones; NULL if none is near. */
struct error *command_suggest(const char *word);

/* A child's, as a shell gives it. */
int exit_status_of(int wait_status);
