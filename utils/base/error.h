/*
 * Errors are returned objects: NULL means success. A message is one line that names the cause and,
 * after a semicolon, the remedy. Only main() prints one and picks the exit status.
 */
#pragma once

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define MUST_USE __attribute__((warn_unused_result))

struct error {
	char *message;
	int code; /* an errno value, or 0 */
	int exit_status; /* for main() to give, if not 0 and if it has no other */
};

MUST_USE PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
/* Appends ": " and the text for the current errno. */
MUST_USE PRINTF_LIKE(1) struct error *error_errno(const char *format, ...);
/* Puts context in front, as "context: cause". Passes NULL through. */
MUST_USE PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);
/* Appends "; remedy". Passes NULL through. */
MUST_USE PRINTF_LIKE(2) struct error *error_hint(struct error *cause, const char *format, ...);
void error_free(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call) \
	do { \
		struct error *try_error = (call); \
		if (try_error) \
			return try_error; \
	} while (0)
