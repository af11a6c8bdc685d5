/* The signals that reach the recorder while the program runs. */
#pragma once

#include <sys/types.h>

#include "utils/record/transport/channel.h"

/*
 * From here on a signal rings the bell, and one that asks for an end is the program's to act on.
 * Those that the recorder was started with ignored stay so, for the program to inherit.
 */
void signals_catch(struct bell *bell);
/* Ctrl-Z would not stop a process that is attached to, which would then hang on its full rings. */
void signals_ignore_stops(void);
/* Where to send those that only the recorder got; 0 for nowhere. */
void signals_forward_to(pid_t program);
void signals_restore(void);

/* Each is true once for any number of signals since the last call. */
bool signals_take_child_news(void);
bool signals_take_end_request(void);
bool signals_take_snapshot_request(void);
