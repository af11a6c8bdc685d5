#include "utils/base/log.h"

#include <pthread.h>

void (*log_listener)(enum message_level level, enum error_kind kind, const char *text);
bool log_is_verbose;
_Thread_local struct log_keeper *log_keeper;

static void keep(char *text)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	VEC_PUSH(&log_keeper->texts, text);
	pthread_mutex_unlock(&lock);
}

const char *log_keeper_take(struct log_keeper *keeper)
{
	if (keeper->taken == keeper->texts.count)
		return NULL;
	if (keeper->taken)
		free(TAKE(keeper->texts.items[keeper->taken - 1]));
	return keeper->texts.items[keeper->taken++];
}

void log_keeper_free(struct log_keeper *keeper)
{
	VEC_FOR_EACH (text, &keeper->texts)
		free(*text);
	VEC_FREE(&keeper->texts);
}

void log_message(enum message_level level, enum error_kind kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = format_string_v(format, arguments);

	va_end(arguments);
	if (log_keeper && level != MESSAGE_PROGRESS)
		keep(TAKE(text));
	else if (log_listener)
		log_listener(level, kind, text);
}

void log_and_free(struct error *error)
{
	if (error)
		log_message(MESSAGE_WARNING, error->kind, "%s", error->message);
	error_free(error);
}
