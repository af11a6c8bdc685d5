/* Shows errors and what utils/ logs, with the advice that only a command line can give. */
#pragma once

#include "utils/base/log.h"

#define HOW_TO_GET_CALLS "record with looser filters, or with -P . to patch the program"

/* Sends messages to stderr, with control characters made visible. */
void messages_start(void);
/* Appends them to a file instead. Not while another thread may log. */
struct error *messages_to_file(const char *path);
/* Shows the error that ends a command, always on stderr. Frees it, and gives its exit status. */
int messages_show_failure(struct error *error);
