/* Completes a command line from the option tables and from the trace that it names. */
#include "cmds/cli/general.h"
#include "cmds/help/help.h"
#include "cmds/options/reading.h"
#include "utils/base/text.h"
#include "utils/libtracer/library.h"
#include "utils/trace/names.h"
#include "utils/trace/trace.h"

/* What the finished words say. */
struct line {
	const struct command *command; /* NULL before it is named */
	const struct option_spec *awaited; /* the option that the next word is the value of */
	const char *trace;
	enum demangle_mode demangle;
	bool options_ended;
	size_t operand_count;
};

static const struct option_spec *find_in(const struct option_group *group, const char *name,
					 size_t length, char letter)
{
	for (; group && group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			if (name ? strlen(spec->name) == length &&
					    !strncmp(spec->name, name, length) :
				   spec->letter == letter)
				return spec;
	return NULL;
}

/* With no command, tracer does what live does. */
static const struct option_group *groups_of(const struct line *line)
{
	return (line->command ?: command_find("live"))->groups;
}

static const struct option_spec *find_option(const struct line *line, const char *name,
					     size_t length, char letter)
{
	return find_in(groups_of(line), name, length, letter) ?:
		       find_in(general_groups, name, length, letter);
}

/* The option in `word` that takes a value, if any. `value` is NULL unless it is there too. */
static const struct option_spec *option_with_value(const struct line *line, const char *word,
						   const char **value)
{
	if (word[1] == '-') {
		size_t length = strcspn(word + 2, "=");
		const struct option_spec *spec = find_option(line, word + 2, length, 0);
		*value = word[2 + length] ? word + 3 + length : NULL;
		return spec && spec->operand ? spec : NULL;
	}
	for (const char *at = word + 1; *at; at++) {
		const struct option_spec *spec = find_option(line, NULL, 0, *at);
		*value = at[1] ? at + 1 : NULL;
		if (spec && spec->operand)
			return spec;
	}
	return NULL;
}

static void read_word(struct line *line, const char *word)
{
	const char *value = word;
	if (!line->awaited && !line->options_ended && word[0] == '-') {
		line->options_ended = !strcmp(word, "--");
		line->awaited = option_with_value(line, word, &value);
	} else if (!line->awaited && !line->command && !line->options_ended && command_find(word)) {
		line->command = command_find(word);
	} else if (!line->awaited) {
		line->operand_count++;
		line->options_ended |= !line->command || line->command->runs_program;
	}
	if (!line->awaited || !value)
		return;
	if (!strcmp(line->awaited->name, "data"))
		line->trace = value;
	else if (!strcmp(line->awaited->name, "demangle"))
		demangle_mode_from_name(value, &line->demangle);
	line->awaited = NULL;
}

static void offer(const char *typed, const char *word, const char *explanation)
{
	if (text_starts_with(word, typed))
		printf("%s%s%s\n", word, explanation ? "\t" : "", explanation ?: "");
}

static void offer_options(const char *typed, const struct option_group *group)
{
	for (; group && group->options; group++) {
		for (const struct option_spec *spec = group->options; spec->name; spec++) {
			AUTO_FREE char *word = format_string("--%s", spec->name);
			if (spec->help)
				offer(typed, word, spec->help);
			if (spec->help && spec->letter)
				offer(typed, (char[]){ '-', spec->letter, '\0' }, spec->help);
		}
	}
}

static void offer_functions(const char *typed, const struct line *line)
{
	AUTO(tracer_close) struct tracer_trace *input = library_peek(line->trace);
	if (!input)
		return;
	const struct catalog *catalog = trace_catalog(library_trace(input));
	AUTO(names_free) struct names *names = names_new(catalog, line->demangle);
	AUTO_STRING_MAP struct string_map offered = { 0 };
	for (uint32_t function = 0; function < catalog->functions.count; function++) {
		const char *name = names_function(names, function);
		if (!string_map_at(&offered, name)->value++)
			offer(typed, name, NULL);
	}
}

/* `operand` is as in the help, such as "DIR" or "yes|no". `typed` lies within `word`. */
static void complete_value(const struct line *line, const char *operand, const char *word,
			   const char *typed)
{
	const char *kind = strstr(operand, "DIR")			      ? "directories" :
			   strstr(operand, "PROGRAM")			      ? "programs" :
			   strstr(operand, "FILE") || strstr(operand, "PATH") ? "files" :
										"words";
	printf("%s\n%.*s\n", kind, (int)(typed - word), word);
	if (strstr(operand, "FUNC") || strstr(operand, "PATTERN"))
		offer_functions(typed, line);
	if (strstr(operand, "COMMAND"))
		for (const struct command *const *command = commands; *command; command++)
			offer(typed, (*command)->name, (*command)->summary);
	if (strchr(operand, '|')) {
		AUTO_FREE char *choices = copy_string(operand);
		for (char *rest = choices; rest;)
			offer(typed, strsep(&rest, "|"), NULL);
	}
}

static const char *next_operand(const struct line *line, const char *word)
{
	if (line->operand_count && (!line->command || line->command->runs_program))
		return "FILE";
	if (line->command)
		return line->command->operands ?: "";
	return line->options_ended || strpbrk(word, "./") ? "PROGRAM" : "COMMAND";
}

void print_completions(const char *const *words, size_t count)
{
	struct line line = { .trace = DEFAULT_TRACE_DIRECTORY };
	for (size_t at = 0; at + 1 < count; at++)
		read_word(&line, words[at]);

	const char *word = count ? words[count - 1] : "", *value = NULL;
	if (line.awaited) {
		complete_value(&line, line.awaited->operand, word, word);
	} else if (line.options_ended || word[0] != '-') {
		complete_value(&line, next_operand(&line, word), word, word);
	} else if ((line.awaited = option_with_value(&line, word, &value)) && value) {
		complete_value(&line, line.awaited->operand, word, value);
	} else {
		puts("words\n");
		offer_options(word, groups_of(&line));
		offer_options(word, general_groups);
	}
}
