/*
 * A scratch directory, and the promise that everything is as it was however the process ends.
 *
 * A janitor process waits for the end of a pipe. It then stops the command that is running, puts
 * back the files that were set aside and removes the directory. So one piece of code tidies up
 * after success, Ctrl-C, a crash and SIGKILL. There is one workspace at a time.
 */
#pragma once

#include <sys/types.h>

#include "utils/base/vec.h"

struct error *workspace_open(void);
/* Returns once all is tidy. */
void workspace_close(void);

/* Absolute, with no link and nothing that needs quoting. */
const char *workspace_directory(void);
/* A path in the directory, valid until workspace_close(). */
PRINTF_LIKE(1) const char *workspace_path(const char *format, ...);

/* The process group to stop, or 0. A forked child may call it. */
void workspace_note_group(pid_t group);

/*
 * Frees the absolute `path`. Whatever is made there later gives way to what was there, or to
 * nothing. With `leaves_copy`, a copy is there meanwhile.
 */
struct error *workspace_set_aside(const char *path, bool leaves_copy);
struct error *workspace_put_back(void);

/* With its permissions to read, write and run. `to` must not exist. */
struct error *copy_file(const char *from, const char *to);
