#include "cmds/cli/options.h"

#include <getopt.h>

#include "cmds/cli/abbreviation.h"
#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"

struct error *option_set(void *field, const char *value)
{
	(void)value;
	*(bool *)field = true;
	return NULL;
}

struct error *option_string(void *field, const char *value)
{
	*(const char **)field = value;
	return NULL;
}

struct error *option_append(void *field, const char *value)
{
	VEC_PUSH((string_vec *)field, value);
	return NULL;
}

struct error *option_count(void *field, const char *value)
{
	return parse_count(value, field);
}

struct error *option_size(void *field, const char *value)
{
	return parse_size(value, field);
}

struct error *option_duration(void *field, const char *value)
{
	return parse_duration(value, field);
}

struct error *option_ignore(void *field, const char *value)
{
	(void)field, (void)value;
	return NULL;
}

struct error *option_without_effect(void *field, const char *value)
{
	return option_ignore(field, value);
}

struct error *option_choice(const char *value, const char *choices, int *position)
{
	AUTO_FREE char *copy = copy_string(choices);
	char *rest = copy;

	for (int i = 0; rest; i++) {
		if (!strcmp(strsep(&rest, "|"), value)) {
			*position = i;
			return NULL;
		}
	}
	return error_new("'%s' is not known; choose one of %s", value, choices);
}

/* getopt_long() gives this plus the row's index for a long option. */
enum { FIRST_ROW_CODE = 256, OPERAND_CODE = 1 };

struct row {
	const struct option_spec *spec;
	size_t offset;
};

struct getopt_tables {
	VEC(struct row) rows;
	VEC(struct option) names;
	VEC(char) letters;
	bool follows_uftrace; /* only its commands take each other's options without effect */
};

static void getopt_tables_free(struct getopt_tables *tables)
{
	VEC_FREE(&tables->rows);
	VEC_FREE(&tables->names);
	VEC_FREE(&tables->letters);
}

static void add_row(struct getopt_tables *tables, const struct option_spec *spec, size_t offset)
{
	int code = FIRST_ROW_CODE + (int)tables->rows.count;

	VEC_PUSH(&tables->rows, { spec, offset + spec->offset });
	tables->follows_uftrace |= spec->parse == option_without_effect;
	if (!strcmp(spec->name, OPTION_FOR_OPERANDS))
		return;
	if (spec->letter) {
		VEC_PUSH(&tables->letters, spec->letter);
		VEC_APPEND(&tables->letters, ":", spec->operand != NULL);
	}
	VEC_FOR_EACH (earlier, &tables->names) {
		if (!strcmp(earlier->name, spec->name))
			return;
	}
	VEC_PUSH(&tables->names, { spec->name, spec->operand != NULL, NULL, code });
}

static void start_getopt(struct getopt_tables *tables, const struct option_group *groups,
			 bool stop_at_operand)
{
	VEC_APPEND(&tables->letters, stop_at_operand ? "+:" : "-:", 2);
	for (; groups->options; groups++) {
		for (const struct option_spec *spec = groups->options; spec->name; spec++)
			add_row(tables, spec, groups->offset);
	}
	VEC_PUSH(&tables->letters, '\0');
	VEC_PUSH(&tables->names, { 0 });
	optind = 0;
	opterr = 0;
}

/* getopt_long(), but an abbreviation that is clear to uftrace is written out in `argv`. */
static int next_option(const struct getopt_tables *tables, int argc, char **argv)
{
	int code = getopt_long(argc, argv, tables->letters.items, tables->names.items, NULL);

	if (code != '?' || optopt || !tables->follows_uftrace)
		return code;
	const char *word = argv[optind - 1] + 2, *value = strchrnul(word, '=');
	AUTO_FREE char *typed = copy_prefix(word, value - word);
	AUTO_FREE char *name = uftrace_expand_option(typed);

	if (!name)
		return code;
	argv[--optind] = format_string("--%s%s", name, value);
	return getopt_long(argc, argv, tables->letters.items, tables->names.items, NULL);
}

static const struct row *row_of(const struct getopt_tables *tables, int code)
{
	if (code >= FIRST_ROW_CODE)
		return &tables->rows.items[code - FIRST_ROW_CODE];
	VEC_FOR_EACH (row, &tables->rows) {
		if (code && row->spec->letter == code)
			return row;
	}
	return NULL;
}

static struct error *explain_unknown(const struct getopt_tables *tables, const char *word)
{
	AUTO_FREE char *typed = copy_prefix(word + 2, strcspn(word + 2, "="));
	struct near_names near = { .typed = typed };
	const char *extensions[2] = { 0 };

	for (const struct option *option = tables->names.items; option->name; option++) {
		near_names_offer(&near, option->name);
		if (text_starts_with(option->name, typed))
			extensions[extensions[0] != NULL] = option->name;
	}
	if (extensions[1])
		return error_new("option --%s is ambiguous; write it in full, as in --%s or --%s",
				 typed, extensions[0], extensions[1]);
	AUTO_FREE char *names = near_names_list(&near, "--");

	if (names)
		return error_new("unknown option --%s; did you mean %s?", typed, names);
	return error_new("unknown option --%s; --help lists the options", typed);
}

static struct error *explain_failure(const struct getopt_tables *tables, const char *word)
{
	const struct row *row = row_of(tables, optopt);

	if (row && row->spec->operand)
		return error_new("option %s needs a value; write --%s %s", word, row->spec->name,
				 row->spec->operand);
	if (row)
		return error_new("option --%s takes no value; leave out the '='", row->spec->name);
	if (optopt)
		return error_new("unknown option -%c; --help lists the options", optopt);
	return explain_unknown(tables, word);
}

static struct error *take_operand(const struct getopt_tables *tables, void *options,
				  const char *word, string_vec *operands)
{
	VEC_PUSH(operands, word);
	VEC_FOR_EACH (row, &tables->rows) {
		if (!strcmp(row->spec->name, OPTION_FOR_OPERANDS))
			return row->spec->parse((char *)options + row->offset, word);
	}
	return NULL;
}

struct error *options_parse(const struct option_group *groups, void *options, int argc, char **argv,
			    bool stop_at_operand, string_vec *operands)
{
	__attribute__((cleanup(getopt_tables_free))) struct getopt_tables tables = { 0 };
	int code;

	start_getopt(&tables, groups, stop_at_operand);
	while ((code = next_option(&tables, argc, argv)) >= 0) {
		const struct row *row = row_of(&tables, code);

		if (code == OPERAND_CODE)
			TRY(take_operand(&tables, options, optarg, operands));
		else if (!row)
			return explain_failure(&tables, argv[optind - 1]);
		else if (row->spec->parse == option_without_effect)
			log_warning("--%s has no effect on this command", row->spec->name);
		else
			TRY(error_wrap(row->spec->parse((char *)options + row->offset, optarg),
				       "--%s", row->spec->name));
	}
	for (int i = optind; i < argc; i++)
		TRY(take_operand(&tables, options, argv[i], operands));
	VEC_PUSH(operands, NULL);
	operands->count--;
	return NULL;
}

int options_first_operand(const struct option_group *groups, int argc, char **argv)
{
	__attribute__((cleanup(getopt_tables_free))) struct getopt_tables tables = { 0 };
	int end = 1;

	start_getopt(&tables, groups, true);
	while (next_option(&tables, argc, argv) >= 0)
		end = optind;
	return end;
}

void options_collect(const struct option_group *groups, int argc, char **argv, bool stop_at_operand,
		     const char *name, string_vec *values)
{
	__attribute__((cleanup(getopt_tables_free))) struct getopt_tables tables = { 0 };
	int code;

	start_getopt(&tables, groups, stop_at_operand);
	while ((code = next_option(&tables, argc, argv)) >= 0) {
		const struct row *row = row_of(&tables, code);

		if (row && !strcmp(row->spec->name, name))
			VEC_PUSH(values, optarg);
	}
}
