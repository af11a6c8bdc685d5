/*
 * Messages for the user that stop no work, one line each. They go to the program's listener, and
 * nowhere if it has none. Any thread may log.
 */
#pragma once

#include "utils/base/vec.h"

enum message_level {
	MESSAGE_PROGRESS, /* the next message replaces it; an empty one only clears it */
	MESSAGE_NOTICE,
	MESSAGE_WARNING,
};

/* `text` may hold any bytes. Set both before there is a second thread. */
extern void (*log_listener)(enum message_level level, enum error_kind kind, const char *text);
extern bool log_is_verbose;

/* Holds messages, other than progress, until they are asked for. Zeroed to begin with. */
struct log_keeper {
	text_vec texts;
	size_t taken;
};

/* If set, it gets this thread's messages in the listener's place. A helping thread takes it over.
 */
extern _Thread_local struct log_keeper *log_keeper;

/* The oldest, or NULL. It lasts until the next is taken. Not while another thread may add one. */
const char *log_keeper_take(struct log_keeper *keeper);
void log_keeper_free(struct log_keeper *keeper);

PRINTF_LIKE(3)
void log_message(enum message_level level, enum error_kind kind, const char *format, ...);

#define log_notice(...) log_message(MESSAGE_NOTICE, ERROR_OTHER, __VA_ARGS__)
#define log_warning(...) log_message(MESSAGE_WARNING, ERROR_OTHER, __VA_ARGS__)
#define log_verbose(...) (log_is_verbose ? log_notice(__VA_ARGS__) : (void)0)
#define log_progress(...) log_message(MESSAGE_PROGRESS, ERROR_OTHER, __VA_ARGS__)
#define log_progress_end() log_progress("%s", "")

/* Shows an error that the caller can get past as a warning, and frees it. Accepts NULL. */
void log_and_free(struct error *error);
