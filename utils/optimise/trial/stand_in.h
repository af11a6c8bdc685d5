/*
 * Has commands run a copy of the original binary, or the new one, wherever they would run the
 * original, which is not touched.
 *
 * Programs find their files from their own path and print that path, and a test suite runs them
 * from deep inside. So the copy is mounted over the original, in a mount namespace of tracer's own.
 * Where that is not permitted, as in most containers, it lies in a mirror (mirror.h).
 */
#pragma once

#include "utils/optimise/trial/process.h"

enum side { SIDE_ORIGINAL, SIDE_NEW, SIDE_COUNT };

/* The binary that is to be made faster. */
struct target {
	char *path; /* with no link */
	bool is_library;
	bool is_linked_against; /* and not only opened as a plug-in */
};

struct stand_in;

/* The process must have one thread. It stays in the namespace. */
struct error *stand_in_open(const struct target *target, const char *new_path,
			    struct stand_in **out);
void stand_in_close(struct stand_in *stand_in);

const char *stand_in_path(const struct stand_in *stand_in, enum side side);

/*
 * Drops both from the page cache. How a file entered it, and where it lies, change both time and
 * resident size, so each is to enter by being run, and anew now and then.
 */
void stand_in_evict(const struct stand_in *stand_in);

/* Runs the process with that side in place, and tells whether the file was opened. */
struct error *stand_in_run(struct stand_in *stand_in, enum side side, struct process *process,
			   bool *was_used);
/* A shell command that does the same under stand_in_run(). The caller frees it. */
char *stand_in_command(const struct stand_in *stand_in, const char *command);

/* After a command did not use it: changes to another way of putting it in place, if there is one.
 */
bool stand_in_try_harder(struct stand_in *stand_in);
/* Whether commands can reach the original after all, by a path that they do not show. */
bool stand_in_is_partial(const struct stand_in *stand_in);
