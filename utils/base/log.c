#include "utils/base/log.h"

void (*log_listener)(enum message_level level, enum error_kind kind, const char *text);
bool log_is_verbose;
_Thread_local void *log_owner;

void log_message(enum message_level level, enum error_kind kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = format_string_v(format, arguments);

	va_end(arguments);
	if (log_listener)
		log_listener(level, kind, text);
}

void log_and_free(struct error *error)
{
	if (error)
		log_message(MESSAGE_WARNING, error->kind, "%s", error->message);
	error_free(error);
}
