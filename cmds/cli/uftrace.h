/* uftrace's options and commands that mean nothing here: some are ignored, the rest refused. */
#pragma once

#include "cmds/cli/options.h"

extern const struct option_spec uftrace_option_rows[];

/* An error if `word` is a command that only uftrace has. */
struct error *uftrace_refuse_command(const char *word);
