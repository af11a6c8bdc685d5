/* A machine_copy() or machine_copy_text() may meet a page that has gone: see libmcount/peek.c. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* If the signal is such a fault, makes the copy give 0, and says so. */
bool bad_read_abandon(const siginfo_t *info, void *context);
