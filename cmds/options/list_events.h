/* --list-event */
#pragma once

#include "utils/base/error.h"

/* Up to a NULL. */
extern const char *const scheduler_events[];

/* Prints the scheduler's events, and the probes of a program or library, which may be NULL. */
struct error *list_events(const char *program);
