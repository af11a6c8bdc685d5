/*
 * Passes a signal on to the program unless the program has got it too.
 *
 * Nothing in a signal says whether it was sent to the process or to its group. So a small process
 * in the same group keeps all signals blocked, and has one pending only if the group was meant.
 * The kernel signals the newest members of a group first, so it is there before the recorder's.
 */
#pragma once

#include <signal.h>

/*
 * Call it early, since the process keeps a copy of the recorder's memory. It is a child that only
 * relay_stop() can wait for. `own_arguments` is main()'s argv.
 */
void relay_start(char *const *own_arguments);
/* For a signal handler. `program` is 0 if it is not to get the signal in any case. */
void relay_signal(const siginfo_t *info, pid_t program);
void relay_stop(void);

/* For such a helper, which `pkill -f tracer` must not find. */
void take_own_name(const char *name, char *const *own_arguments);
