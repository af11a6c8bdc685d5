/*
 * Holds a thread under ptrace from just before it starts a static program until that has libmcount.
 * Nothing is under ptrace otherwise, so a debugger can still attach. One thread at a time may call
 * these.
 */
#pragma once

#include <sys/types.h>

#include "utils/base/vec.h"

/* Takes over an error. It is called from a watch's own thread, before the program runs. */
typedef void exec_failure_handler(void *context, struct error *error);

/* The last field starts as zeroes. */
struct exec_watches {
	const char *library_path;
	const char *symbol_directory; /* that of --with-syms, or NULL */
	exec_failure_handler *on_failure;
	void *context;
	VEC(struct exec_watch *) running;
};

/*
 * Returns once the thread is held. With `is_spawn`, it is its next child that will make the exec.
 * `name` is for the errors, which are all dropped if it is NULL.
 */
struct error *exec_watch_start(struct exec_watches *watches, pid_t tid, bool is_spawn,
			       const char *name);
/* Lets go of whatever is still held. */
void exec_watches_stop(struct exec_watches *watches);
