#include "cmds/cli/messages.h"

#include <stdio.h>
#include <unistd.h>

#include "utils/base/leftovers.h"
#include "utils/base/text.h"

#define EXIT_NO_TRACE 255 /* as uftrace */

static const struct {
	const char *advice;
	int exit_status;
} kinds[ERROR_KINDS] = {
	[ERROR_NO_TRACE] = { "make a trace with 'tracer record PROGRAM', or name another with -d",
			     EXIT_NO_TRACE },
	[ERROR_DENIED] = { NULL, EXIT_NO_TRACE },
	[ERROR_DAMAGED] = { NULL, EXIT_NO_TRACE },
	[ERROR_TOO_NEW] = { NULL, EXIT_NO_TRACE },
	[ERROR_NO_CALLS] = { HOW_TO_GET_CALLS, EXIT_NO_TRACE },
	[ERROR_WRONG_MODE] = { "record with --mode=trace", 0 },
	[ERROR_NO_TIMES] = { "record it without --clock=none", 0 },
	[ERROR_NO_SCHEDULER_EVENTS] = { "record without --no-event, where perf_event_open is allowed",
					0 },
	[ERROR_NO_SYMBOL_DIRECTORY] = { "give --with-syms a directory", 0 },
	[ERROR_NO_SUCH_THREAD] = { "`tracer report --task` lists them", 0 },
	[ERROR_BACKWARD_RANGE] = { "write -r START~STOP", 0 },
	[ERROR_GLOB_AS_REGEX] = { "for a glob, add --match glob", 0 },
	[ERROR_SEVERAL_SNAPSHOTS] = { "name another with -d", 0 },
};

static FILE *log_file;

static void show(enum message_level level, enum error_kind kind, const char *text)
{
	static bool progress_is_shown; /* guarded by the lock of stderr */
	bool is_progress = level == MESSAGE_PROGRESS;
	const char *advice = kinds[kind].advice;

	if (is_progress && !isatty(STDERR_FILENO))
		return;
	AUTO_FREE char *safe = text_for_terminal(text);

	flockfile(stderr);
	if (progress_is_shown)
		fputs("\r\033[K", stderr);
	if (*text)
		fprintf(log_file && !is_progress ? log_file : stderr, "tracer: %s%s%s%s%s",
			level == MESSAGE_WARNING ? "warning: " : "", safe, advice ? "; " : "",
			advice ?: "", is_progress ? "" : "\n");
	progress_is_shown = is_progress && *text;
	funlockfile(stderr);
}

static void give_up(void)
{
	fputs("tracer: out of memory; free some, or narrow the work with -F, -D or -t\n", stderr);
	leftovers_remove();
	_Exit(EXIT_FAILURE);
}

void messages_start(void)
{
	log_listener = show;
	on_out_of_memory = give_up;
}

static void close_file(void)
{
	if (log_file)
		fclose(TAKE(log_file));
}

struct error *messages_to_file(const char *path)
{
	close_file();
	log_file = fopen(path, "ae");
	if (!log_file)
		return error_hint(error_errno("cannot write %s", path), "name another file");
	setlinebuf(log_file);
	return NULL;
}

int messages_show_failure(struct error *error)
{
	int status = error->exit_status ?: kinds[error->kind].exit_status ?: EXIT_FAILURE;

	close_file();
	show(MESSAGE_NOTICE, error->kind, error->message);
	error_free(error);
	return status;
}
