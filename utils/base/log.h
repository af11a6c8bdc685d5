/* Messages on stderr, one line each, with control characters made visible. Any thread may log. */
#pragma once

#include <stdbool.h>

#include "utils/base/error.h"

extern bool log_is_verbose;
/* For a first look at something whose troubles the real work will report. */
extern _Thread_local bool log_is_muted;

/* Appends messages to a file instead, and goes back. Not while another thread may log. */
struct error *log_to_file(const char *path);
void log_to_stderr(void);

PRINTF_LIKE(1) void log_notice(const char *format, ...);
PRINTF_LIKE(1) void log_warning(const char *format, ...);
PRINTF_LIKE(1) void log_verbose(const char *format, ...);
/* Shows an error that the caller can get past as a warning, and frees it. Accepts NULL. */
void log_and_free(struct error *error);

/* A line that the next message replaces, shown only on a terminal. */
PRINTF_LIKE(1) void log_progress(const char *format, ...);
void log_progress_end(void);
