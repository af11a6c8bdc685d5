/* The text that timeline formats attach to an event. */
#pragma once

#include "utils/trace/payload.h"

/*
 * An entry's arguments in parentheses, an exit's result, or what a note says, kept in `buffer`. It
 * is NULL for an event with no payload, and for a note that only concerns the thread's own track.
 */
const char *event_text(const struct event_batch *batch, struct event event, struct names *names,
		       byte_vec *buffer);
