#include "utils/trace/run_info.h"

#include <string.h>
#include <sys/wait.h>

#include "utils/base/memory.h"

bool trace_content_of_mode(const char *name, enum trace_content *out)
{
#define MATCH(mode, content) \
	if (!strcmp(name, #mode)) { \
		*out = content; \
		return true; \
	}
	TRACE_MODES(MATCH)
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
