#include "cmds/cli/dispatch.h"

#include "cmds/cli/general.h"
#include "cmds/cli/option_file.h"
#include "cmds/cli/uftrace.h"
#include "cmds/cli/usage.h"

typedef VEC(struct option_group) group_vec;

static void add_groups(group_vec *all, const struct option_group *groups)
{
	for (; groups && groups->options; groups++)
		VEC_PUSH(all, *groups);
}

/* A command's own groups or, since options may precede the command, with NULL everybody's. */
static group_vec groups_of(const struct command *chosen)
{
	group_vec groups = { 0 };

	for (const struct command *const *command = commands; *command; command++) {
		if (!chosen || chosen == *command)
			add_groups(&groups, (*command)->groups);
	}
	add_groups(&groups, general_groups);
	const struct option_spec *idle = uftrace_idle_options(chosen ? chosen->name : "live");

	if (idle)
		VEC_PUSH(&groups, { .options = idle });
	VEC_PUSH(&groups, { 0 });
	return groups;
}

static size_t first_operand(const struct command *command, const word_vec *words)
{
	AUTO_VEC group_vec groups = groups_of(command);

	return (size_t)options_first_operand(groups.items, (int)words->count, words->items);
}

/* Takes the command's name out of `words`, if it is there. An earlier `*command` stays. */
static struct error *take_command(word_vec *words, const struct command **command)
{
	size_t at = first_operand(NULL, words);

	if (at == words->count)
		return NULL;
	if (!command_find(words->items[at]))
		return *command ? NULL : uftrace_refuse_command(words->items[at]);
	*command = *command ?: command_find(words->items[at]);
	memmove(words->items + at, words->items + at + 1, (--words->count - at) * sizeof(char *));
	return NULL;
}

/* What was typed, together with the option files that it names. */
struct command_line {
	const struct command *command; /* NULL if none is named */
	word_vec words; /* like argv, without the command's name */
	word_vec program; /* and its arguments, if a file gives them */
	word_vec owned_words;
};

static void find_values(const struct command *command, const word_vec *words, const char *option,
			string_vec *values)
{
	AUTO_VEC group_vec groups = groups_of(command);

	options_collect(groups.items, (int)words->count, words->items,
			!command || command->runs_program, option, values);
}

/* The options of the files go first, so that typed ones override them. Their program stays. */
static struct error *read_option_files(struct command_line *line)
{
	AUTO_VEC string_vec paths = { 0 };
	AUTO_VEC word_vec words = { 0 };

	find_values(line->command, &line->words, OPTION_FILE_OPTION, &paths);
	VEC_PUSH(&words, line->words.items[0]);
	VEC_FOR_EACH (path, &paths) {
		AUTO_VEC word_vec file = { 0 };
		AUTO_VEC string_vec nested = { 0 };
		size_t earlier = line->owned_words.count;

		TRY(option_file_read(*path, &line->owned_words));
		VEC_PUSH(&file, line->words.items[0]);
		for (size_t i = earlier; i < line->owned_words.count; i++)
			VEC_PUSH(&file, line->owned_words.items[i]);
		TRY(take_command(&file, &line->command));
		find_values(line->command, &file, OPTION_FILE_OPTION, &nested);
		if (nested.count)
			return error_new(
				"%s names another option file; give --opt-file once for each",
				*path);
		bool has_program =
			!line->command || line->command->runs_program || !line->command->operands;
		size_t end = has_program ? first_operand(line->command, &file) : file.count;

		VEC_APPEND(&words, file.items + 1, end - 1);
		end += end < file.count && !strcmp(file.items[end], "--");
		if (end < file.count)
			line->program.count = 0;
		VEC_APPEND(&line->program, file.items + end, file.count - end);
	}
	VEC_APPEND(&words, line->words.items + 1, line->words.count - 1);
	line->words.count = 0;
	VEC_APPEND(&line->words, words.items, words.count);
	return NULL;
}

/* `script --record` is live mode, and a recording starts with the options that its script asks for.
 */
static struct error *follow_script(struct command_line *line)
{
	AUTO_VEC string_vec scripts = { 0 };
	AUTO_VEC string_vec records = { 0 };
	AUTO_VEC string_vec helps = { 0 };
	AUTO_VEC word_vec words = { 0 };
	size_t earlier = line->owned_words.count;

	find_values(line->command, &line->words, "script", &scripts);
	find_values(line->command, &line->words, "record", &records);
	find_values(line->command, &line->words, "help", &helps);
	if (!scripts.count || helps.count)
		return NULL;
	if (line->command == command_find("script") && records.count)
		line->command = command_find("live");
	if (line->command && line->command != command_find("live") &&
	    line->command != command_find("record"))
		return NULL;
	TRY(option_comments_read(VEC_LAST(&scripts), &line->owned_words));
	VEC_PUSH(&words, line->words.items[0]);
	for (size_t i = earlier; i < line->owned_words.count; i++)
		VEC_PUSH(&words, line->owned_words.items[i]);
	if (first_operand(line->command, &words) < words.count)
		return error_new(
			"the uftrace-option comment of %s has a word that is no option; take it out",
			VEC_LAST(&scripts));
	VEC_APPEND(&words, line->words.items + 1, line->words.count - 1);
	line->words.count = 0;
	VEC_APPEND(&line->words, words.items, words.count);
	return NULL;
}

static struct error *parse(const struct command *command, const struct command_line *line,
			   struct invocation *invocation)
{
	AUTO_VEC group_vec groups = groups_of(command);

	invocation->options = allocate_zeroed(1, command->options_size);
	if (command->defaults)
		memcpy(invocation->options, command->defaults, command->options_size);
	TRY(options_parse(groups.items, invocation->options, (int)line->words.count,
			  line->words.items, command->runs_program, &invocation->operands));
	if (command->runs_program && !invocation->operands.count) {
		VEC_APPEND(&invocation->operands, line->program.items, line->program.count);
		VEC_PUSH(&invocation->operands, NULL);
		invocation->operands.count--;
	}
	return NULL;
}

struct error *command_dispatch(int argc, char **argv, int *status)
{
	/* What the options hold is used until the tool exits. */
	static struct invocation invocation;
	static struct command_line line;

	invocation.command_line = argv;
	VEC_APPEND(&line.words, argv, argc);
	TRY(take_command(&line.words, &line.command));
	TRY(read_option_files(&line));
	TRY(follow_script(&line));
	const struct command *command = line.command ?: command_find("live");

	*status = command->mistake_status;
	TRY(parse(command, &line, &invocation));
	*status = 0;
	if (general.wants_version) {
		usage_print_version();
		return NULL;
	}
	if (general.wants_help || argc == 1) {
		usage_print(line.command);
		return NULL;
	}
	if (invocation.operands.count && !command->operands)
		return error_new("%s takes no operand, but got '%s'; a trace is named with -d",
				 command->name, invocation.operands.items[0]);
	struct error *error = command->run(&invocation);

	*status = invocation.status;
	return error;
}
