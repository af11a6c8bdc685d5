/* uftrace's options and commands that mean nothing here: some are ignored, the rest refused. */
#pragma once

#include "cmds/cli/options.h"

extern const struct option_spec uftrace_option_rows[];

/* An error if `word` is a command that only uftrace has. */
struct error *uftrace_refuse_command(const char *word);
/*
 * Each command of uftrace's takes the options of all the others, so one option file serves them
 * all. These rows, put last, do that for a command that uftrace has. NULL for any other.
 */
const struct option_spec *uftrace_idle_options(const char *command);
