#include "utils/base/log.h"

#include <stdio.h>
#include <unistd.h>

#include "utils/base/text.h"

bool log_is_verbose;
_Thread_local bool log_is_muted;
static FILE *log_file;
static bool progress_is_shown; /* guarded by the lock of stderr */

static void write_line(const char *label, const char *format, va_list arguments, bool is_progress)
{
	if (log_is_muted)
		return;
	AUTO_FREE char *message = format_string_v(format, arguments);
	AUTO_FREE char *safe = text_for_terminal(message);

	flockfile(stderr);
	log_progress_end();
	fprintf(log_file && !is_progress ? log_file : stderr, "tracer: %s%s%s", label, safe,
		is_progress ? "" : "\n");
	progress_is_shown = is_progress;
	funlockfile(stderr);
}

#define WRITE_LINE(label, format, is_progress) \
	do { \
		va_list arguments; \
		va_start(arguments, format); \
		write_line(label, format, arguments, is_progress); \
		va_end(arguments); \
	} while (0)

struct error *log_to_file(const char *path)
{
	log_to_stderr();
	log_file = fopen(path, "ae");
	if (!log_file)
		return error_hint(error_errno("cannot write %s", path), "name another file");
	setlinebuf(log_file);
	return NULL;
}

void log_to_stderr(void)
{
	if (log_file)
		fclose(TAKE(log_file));
}

void log_notice(const char *format, ...)
{
	WRITE_LINE("", format, false);
}

void log_warning(const char *format, ...)
{
	WRITE_LINE("warning: ", format, false);
}

void log_verbose(const char *format, ...)
{
	if (log_is_verbose)
		WRITE_LINE("", format, false);
}

void log_and_free(struct error *error)
{
	if (error)
		log_warning("%s", error->message);
	error_free(error);
}

void log_progress(const char *format, ...)
{
	if (isatty(STDERR_FILENO))
		WRITE_LINE("", format, true);
}

void log_progress_end(void)
{
	flockfile(stderr);
	if (progress_is_shown)
		fputs("\r\033[K", stderr);
	progress_is_shown = false;
	funlockfile(stderr);
}
