#include "cmds/cli/command.h"

#include <stdio.h>

#include "cmds/cli/general.h"
#include "cmds/cli/usage.h"
#include "utils/base/text.h"

typedef VEC(struct option_group) group_vec;

const struct command *command_find(const char *name)
{
	for (const struct command **command = commands; *command; command++) {
		if (!strcmp((*command)->name, name))
			return *command;
	}
	return NULL;
}

struct error *command_suggest(const char *word)
{
	struct near_names near = { .typed = word };

	for (const struct command **command = commands; *command; command++)
		near_names_offer(&near, (*command)->name);
	AUTO_FREE char *names = near_names_list(&near, "");

	return names ? error_new("'%s' is no command or program; did you mean %s?", word, names) :
		       NULL;
}

static void add_groups(group_vec *all, const struct option_group *groups)
{
	for (; groups && groups->options; groups++)
		VEC_PUSH(all, *groups);
}

/* Options may precede the command, so every command's tables help to step over their values. */
static int find_command_word(int argc, char **argv)
{
	AUTO_VEC group_vec groups = { 0 };

	for (const struct command **command = commands; *command; command++)
		add_groups(&groups, (*command)->groups);
	add_groups(&groups, general_groups);
	VEC_PUSH(&groups, { 0 });
	int at = options_first_operand(groups.items, argc, argv);

	return at < argc && command_find(argv[at]) ? at : 0;
}

static struct error *parse(const struct command *command, int argc, char **argv,
			   struct invocation *invocation)
{
	AUTO_VEC group_vec groups = { 0 };

	invocation->options = allocate_zeroed(1, command->options_size);
	if (command->defaults)
		memcpy(invocation->options, command->defaults, command->options_size);
	add_groups(&groups, command->groups);
	add_groups(&groups, general_groups);
	VEC_PUSH(&groups, { 0 });
	return options_parse(groups.items, invocation->options, argc, argv, command->runs_program,
			     &invocation->operands);
}

struct error *command_dispatch(int argc, char **argv, int *status)
{
	/* What the options hold is used until the tool exits. */
	static struct invocation invocation;
	int word = find_command_word(argc, argv);
	const struct command *command = command_find(word ? argv[word] : "live");

	if (word) {
		memmove(argv + word, argv + word + 1, (size_t)(argc - word) * sizeof(char *));
		argc--;
	}
	TRY(parse(command, argc, argv, &invocation));
	if (general.wants_version) {
		usage_print_version();
		return NULL;
	}
	if (general.wants_help || (!word && argc == 1)) {
		usage_print(word ? command : NULL);
		return NULL;
	}
	if (invocation.operands.count && !command->operands)
		return error_new("%s takes no operand, but got '%s'; a trace is named with -d",
				 command->name, invocation.operands.items[0]);
	struct error *error = command->run(&invocation);

	*status = invocation.status;
	return error;
}
