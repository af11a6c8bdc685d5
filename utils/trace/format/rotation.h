/*
 * Makes room for a new trace. If its directory holds an earlier one, the new one is begun beside
 * it, so that a recording that comes to nothing costs nothing.
 */
#pragma once

#include "utils/base/error.h"
#include "utils/base/vec.h"

struct rotation {
	char *path;
	char *staging; /* where the new trace is, while that is not `path`; else NULL */
	/* Until it is settled. */
	text_vec moves; /* from and to, in turn */
	char *discarded; /* where the trace that has to go waits, or NULL */
};

/* Fails if a new trace at `path` would cost the command an input. One that becomes .old is kept. */
struct error *rotation_spare_inputs(const char *path);
/* Opens an empty directory for the new trace. Fails if rotating would delete anything but a trace.
 */
struct error *rotation_begin(const char *path, struct rotation *rotation, int *directory);
/*
 * Moves the new trace to its path. The earlier one becomes `path`.old, unless it holds nothing. On
 * failure the new one stays where the error says.
 */
struct error *rotation_finish(struct rotation *rotation);
/* Removes the trace that had to go. Until then, rotation_undo() can bring it back. */
void rotation_settle(struct rotation *rotation);
/* Puts every trace where it was, unless the user has left notes in the new one. */
void rotation_undo(struct rotation *rotation);
/* Settles, and removes the new trace unless it has been moved or needed no moving. */
void rotation_free(struct rotation *rotation);
