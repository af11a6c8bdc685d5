#include "utils/trace/run_info.h"

#include <string.h>
#include <sys/wait.h>

#include "utils/base/memory.h"

static const char *const mode_names[] = {
	[TRACE_MODE_TRACE] = "trace",
	[TRACE_MODE_PROFILE] = "profile",
	[TRACE_MODE_FIRST] = "first",
	[TRACE_MODE_BLOCKS] = "blocks",
};

const char *trace_mode_name(enum trace_mode mode)
{
	return mode_names[mode];
}

bool trace_mode_from_name(const char *name, enum trace_mode *out)
{
	for (size_t mode = 0; mode < COUNT_OF(mode_names); mode++) {
		if (!strcmp(name, mode_names[mode])) {
			*out = (enum trace_mode)mode;
			return true;
		}
	}
	return false;
}

char *run_info_exit_status(int wait_status)
{
	if (WIFSIGNALED(wait_status))
		return format_string("terminated by signal: %d (%s)", WTERMSIG(wait_status),
				     strsignal(WTERMSIG(wait_status)));
	return format_string("exited with code: %d", WEXITSTATUS(wait_status));
}

char *run_info_cpu_time(double system_seconds, double user_seconds)
{
	return format_string("%.3f / %.3f sec (sys / user)", system_seconds, user_seconds);
}
