/* Option tables. One row drives parsing, --help, the man pages and completion. */
#pragma once

#include "utils/base/vec.h"

/* `field` lies at the row's offset in the group's struct. `value` is NULL for a flag, and lasts. */
typedef struct error *option_parser(void *field, const char *value);

struct option_spec {
	const char *name; /* a row with none ends the table */
	char letter; /* or 0 */
	const char *operand; /* "DIR", "FILE", "FUNC", "yes|no|auto"...; NULL for a flag */
	option_parser *parse;
	size_t offset;
	const char *help; /* NULL leaves the row out of the help, as for an alias */
};

/* The name of a row that is also given each operand, in its turn among the options. */
#define OPTION_FOR_OPERANDS ""

/* A table, and where its struct lies in a command's options. A NULL table ends a list of these. */
struct option_group {
	const char *title;
	const struct option_spec *options;
	size_t offset;
};

/* Parsers, by the type of their field. */
option_parser option_set; /* bool: true */
option_parser option_string; /* const char * */
option_parser option_append; /* string_vec */
option_parser option_count; /* uint64_t */
option_parser option_size; /* uint64_t, bytes */
option_parser option_duration; /* uint64_t, nanoseconds */
option_parser option_ignore;
option_parser option_without_effect; /* ignored with a warning */

/* The position of `value` in `choices`, such as "yes|no|auto", for a parser of an enum. */
struct error *option_choice(const char *value, const char *choices, int *position);

/*
 * Parses argv[1...] into `options`, in order. Where groups share a name or letter, the first has
 * it. With `stop_at_operand`, the first operand ends the options. A NULL follows the last operand.
 */
struct error *options_parse(const struct option_group *groups, void *options, int argc, char **argv,
			    bool stop_at_operand, string_vec *operands);

/* The index of the first word that is no option or option's value, or of a "--" before it. */
int options_first_operand(const struct option_group *groups, int argc, char **argv);
/* Appends the values that options_parse() would give the option `name`, and parses none. */
void options_collect(const struct option_group *groups, int argc, char **argv, bool stop_at_operand,
		     const char *name, string_vec *values);
