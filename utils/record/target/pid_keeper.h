/*
 * --keep-pid: the process that was started as tracer becomes the program, as a service manager
 * needs, and the recorder carries on in a process that is neither its parent nor its child. So a
 * daemon that leaves the program's tree and changes its user id gets no more libraries patched.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "utils/base/error.h"

struct pid_keeper {
	pid_t pid; /* 0 unless the pid is being kept */
	int watch; /* a pidfd */
	int orders; /* a pipe to it */
};

/* Returns in the recorder's process. Call it before starting any thread. */
struct error *pid_keeper_split(struct pid_keeper *keeper);
/* If the recorder ends without this, the kept process exits with status 1. */
struct error *pid_keeper_exec(const struct pid_keeper *keeper, const char *path,
			      const char *const *arguments, const char *const *environment);
bool pid_keeper_has_ended(const struct pid_keeper *keeper);
