#include "cmds/cli/general.h"

#include <libgen.h>

#include "cmds/cli/messages.h"
#include "cmds/cli/uftrace.h"
#include "utils/base/inputs.h"
#include "utils/trace/trace.h"

struct general_options general;

#define STORED_IN(name, parser, variable) \
	static struct error *name(void *field, const char *value) \
	{ \
		(void)field; \
		return parser(&(variable), value); \
	}

#define COLOR_CHOICES "auto|yes|no"

static struct error *parse_color(void *field, const char *value)
{
	int position;
	AUTO(error_free)
	struct error *error = option_choice(value, "y|n|true|false|on|off|1|0", &position);

	return option_choice(error ? value : position % 2 ? "no" : "yes", COLOR_CHOICES, field);
}

static struct error *set_logfile(void *field, const char *value)
{
	AUTO_FREE char *copy = realpath(value, NULL) ?: copy_string(value);

	(void)field;
	TRY(error_hint(inputs_spare(value), "name another file"));
	if (is_trace_directory(dirname(copy)))
		return error_new("%s is inside a trace; name another file", value);
	return messages_to_file(value);
}

STORED_IN(set_help, option_set, general.wants_help)
STORED_IN(set_version, option_set, general.wants_version)
STORED_IN(set_no_pager, option_set, general.no_pager)
STORED_IN(set_verbose, option_set, log_is_verbose)
STORED_IN(set_color, parse_color, general.color)
STORED_IN(set_libmcount_path, option_string, general.libmcount_path)

static const struct option_spec general_options[] = {
	{ "color", 0, COLOR_CHOICES, set_color, 0, "colour the output (auto: on a terminal)" },
	{ "no-pager", 0, NULL, set_no_pager, 0, "do not page the output on a terminal" },
	{ "libmcount-path", 0, "DIR", set_libmcount_path, 0, "take libmcount from DIR" },
	{ "library-path", 0, "DIR", set_libmcount_path, 0, NULL },
	{ OPTION_FILE_OPTION, 0, "FILE", option_ignore, 0,
	  "read more options, and perhaps the command and program, from FILE" },
	{ "logfile", 0, "FILE", set_logfile, 0, "append notices and warnings to FILE" },
	{ "verbose", 'v', NULL, set_verbose, 0, "say more about the work on stderr" },
	{ "debug", 0, NULL, set_verbose, 0, NULL },
	{ "version", 'V', NULL, set_version, 0, "print the version and features" },
	{ "help", 'h', NULL, set_help, 0, "print this help" },
	{ "usage", 0, NULL, set_help, 0, NULL },
	{ 0 },
};

const struct option_group general_groups[] = {
	{ "General", general_options, 0 },
	{ "General", uftrace_option_rows, 0 },
	{ 0 },
};
