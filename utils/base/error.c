#include "utils/base/error.h"

#include <errno.h>
#include <string.h>

#define FORMAT_ARGUMENTS(format) \
	({ \
		va_list arguments; \
		va_start(arguments, format); \
		char *formatted = format_string_v(format, arguments); \
		va_end(arguments); \
		formatted; \
	})

static struct error *error_of(char *message, int code)
{
	struct error *error = NEW(struct error);

	error->message = message;
	error->code = code;
	return error;
}

static struct error *reword(struct error *error, char *message)
{
	free(error->message);
	error->message = message;
	return error;
}

struct error *error_new(const char *format, ...)
{
	return error_of(FORMAT_ARGUMENTS(format), 0);
}

struct error *error_with_code(int code, struct error *error)
{
	error->code = code;
	return error;
}

struct error *error_errno(const char *format, ...)
{
	int code = errno;
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);

	return error_of(format_string("%s: %s", what, strerror(code)), code);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
	if (!cause)
		return NULL;
	AUTO_FREE char *context = FORMAT_ARGUMENTS(format);

	return reword(cause, format_string("%s: %s", context, cause->message));
}

struct error *error_hint(struct error *cause, const char *format, ...)
{
	if (!cause)
		return NULL;
	AUTO_FREE char *remedy = FORMAT_ARGUMENTS(format);

	return reword(cause, format_string("%s; %s", cause->message, remedy));
}

struct error *error_as(enum error_kind kind, struct error *error)
{
	if (error && !error->kind)
		error->kind = kind;
	return error;
}

void error_free(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}
