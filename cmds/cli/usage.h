/* --help and --version, printed from the tables. */
#pragma once

#include "cmds/cli/command.h"

/* With NULL, the overview of all commands. */
void usage_print(const struct command *command);
void usage_print_version(void);
/* As --version prints it. */
extern const char tracer_version[];

/* Of the tool as a whole, for the overview and its manual page. */
extern const char usage_operands[], usage_description[];
extern const struct command_example usage_examples[];

/* Goes through the options that the help lists, each run of them after its title. */
void usage_list_options(const struct option_group *group, void (*show_title)(const char *),
			void (*show_option)(const struct option_spec *));
