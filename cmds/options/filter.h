/* The options that select calls, which mean the same to the recorder and to the readers. */
#pragma once

#include "cmds/cli/options.h"
#include "utils/trace/filter/rules.h"

#define DEMANGLE_CHOICES "simple|full|no"
/* For an enum demangle_mode. */
struct error *option_demangle(void *field, const char *value);

/* For a struct filter_options. */
extern const struct option_spec filter_option_rows[];
#define FILTER_GROUP(offset) \
	{ \
		"Selection", filter_option_rows, offset \
	}
