/*
 * Errors are returned objects: NULL means success. A message is one line that names the cause and,
 * after a semicolon, the remedy. Where that is an option or a command, code that libtracer shares
 * gives the error a kind instead, and cmds/cli/messages.c adds the advice.
 */
#pragma once

#include "utils/base/memory.h"

enum error_kind {
	ERROR_OTHER,
	ERROR_NO_TRACE, /* the path is missing, or is something else */
	ERROR_DENIED,
	ERROR_DAMAGED,
	ERROR_TOO_NEW,
	ERROR_NO_CALLS, /* the program made none that was traced */
	ERROR_WRONG_MODE, /* the trace does not hold every call */
	ERROR_NO_TIMES,
	ERROR_NO_SCHEDULER_EVENTS,
	ERROR_NO_SYMBOL_DIRECTORY,
	ERROR_NO_SUCH_THREAD,
	ERROR_BACKWARD_RANGE,
	ERROR_GLOB_AS_REGEX,
	ERROR_SEVERAL_SNAPSHOTS,
	ERROR_KINDS,
};

struct error {
	char *message;
	enum error_kind kind;
	int code; /* an errno value, or 0 */
	int exit_status; /* for cmds/ to set, and main() to give if it has no other */
};

MUST_USE PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
/* Appends ": " and the text for the current errno. */
MUST_USE PRINTF_LIKE(1) struct error *error_errno(const char *format, ...);
/* Puts context in front, as "context: cause". Passes NULL through. */
MUST_USE PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);
/* Appends "; remedy". Passes NULL through. */
MUST_USE PRINTF_LIKE(2) struct error *error_hint(struct error *cause, const char *format, ...);
/* Gives it a kind, unless it has one. Passes NULL through. */
MUST_USE struct error *error_as(enum error_kind kind, struct error *error);
/* Gives a new error an errno value, by which callers tell it from others. */
MUST_USE struct error *error_with_code(int code, struct error *error);
void error_free(struct error *error);
DEFINE_AUTO(error_free, struct error *)

/* Returns from the calling function if `call` fails. */
#define TRY(call) \
	do { \
		struct error *try_error = (call); \
		if (try_error) \
			return try_error; \
	} while (0)
