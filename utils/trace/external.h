/*
 * The messages of a trace's extern.dat: lines of "SEC.NSEC message" that another program has put
 * there. Each becomes a NOTE_EXTERNAL of the thread that had the last event before it.
 */
#pragma once

#include "utils/trace/walk.h"

struct external_messages;

/* Gives NULL if there are none within the limits. It walks the trace, so not from within a walk. */
struct error *external_messages_load(struct trace *trace, const struct walk_limits *limits,
				     struct external_messages **out);
void external_messages_free(struct external_messages *messages);
DEFINE_AUTO(external_messages_free, struct external_messages *)

/* Adds the task's messages to its events. */
struct event_sink *external_messages_sink(const struct external_messages *messages, uint32_t task,
					  struct event_sink *next);
