/*
 * Shows a longjmp as uftrace records it: the frames that it leaves end unseen, and setjmp returns
 * a second time, at the depth of the outermost of them.
 */
#pragma once

#include "utils/trace/catalog.h"
#include "utils/trace/event.h"

/* The arc of an EVENT_UNWIND that closes its frame but is not to be shown. */
#define JUMPED_OVER_ARC NO_INDEX

bool catalog_has_longjmp(const struct catalog *catalog);

/*
 * Of the EVENT_UNWINDs that follow a library call of longjmp, the last gets the arc of a setjmp
 * and the others JUMPED_OVER_ARC. Exceptions, and jumps whose call is filtered out, pass unchanged.
 */
struct event_sink *longjmp_sink(const struct catalog *catalog, struct event_sink *next);
