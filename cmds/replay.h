/* `replay`, for live mode to reuse. */
#pragma once

#include "cmds/replay/options.h"

/* For a struct replay_options: how the calls are laid out. */
extern const struct option_spec replay_option_rows[];

/* Finds the mistakes that need no trace, so that live mode can before it runs the program. */
struct error *replay_check_options(const struct replay_options *options);
struct error *replay_run(const struct replay_options *options, struct reading_options *reading);
