/* Events that own their payloads, for a stage that makes up events or holds them back. */
#pragma once

#include "utils/base/vec.h"
#include "utils/trace/event.h"

/* Zeroed to begin with. */
struct event_buffer {
	VEC(struct event) events;
	VEC(struct payload) payloads; /* their pointers are set when a batch is asked for */
	byte_vec bytes;
};

/* An empty payload is none. That of `event` is ignored. */
void event_buffer_add(struct event_buffer *buffer, struct event event, struct payload payload);
void event_buffer_add_batch(struct event_buffer *buffer, const struct event_batch *batch);
/* Adds a NOTE_GAP. */
void event_buffer_add_gap(struct event_buffer *buffer, uint64_t time, uint64_t lost_events);
/* All the events. Valid until the buffer next changes. */
struct event_batch event_buffer_batch(struct event_buffer *buffer);
void event_buffer_clear(struct event_buffer *buffer);
void event_buffer_free(struct event_buffer *buffer);
