/* `report`, for live mode to reuse. */
#pragma once

#include "cmds/report/options.h"

/* For a struct report_options. */
extern const struct option_spec report_option_rows[];

/* Finds the mistakes that need no trace, so that live mode can before it runs the program. */
struct error *report_check_options(const struct report_options *options);
struct error *report_run(const struct report_options *options, struct reading_options *reading);
