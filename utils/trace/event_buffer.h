/* Events that own their payloads, for a stage that makes up events or holds them back. */
#pragma once

#include "utils/base/vec.h"
#include "utils/trace/event.h"

/* Valid until the bytes next change. */
static inline struct payload payload_of(const byte_vec *bytes)
{
	return (struct payload){ bytes->items, bytes->count };
}

/* Zeroed to begin with. */
struct event_buffer {
	VEC(struct event) events;
	VEC(struct payload) payloads; /* their pointers are set when a batch is asked for */
	byte_vec bytes;
};

/* For the event about to be added: gives the value of its `payload`. */
uint32_t event_buffer_keep_payload(struct event_buffer *buffer, struct payload payload);

/* Likewise, for one that was appended to `bytes` from `start` on. An empty one is none. */
static inline uint32_t event_buffer_end_payload(struct event_buffer *buffer, size_t start)
{
	if (buffer->bytes.count == start)
		return 0;
	VEC_RESERVE(&buffer->payloads, buffer->payloads.count + 1);
	buffer->payloads.items[buffer->payloads.count].size = buffer->bytes.count - start;
	return (uint32_t)++buffer->payloads.count;
}

/* An empty payload is none. That of `event` is ignored. */
static inline void event_buffer_add(struct event_buffer *buffer, struct event event,
				    struct payload payload)
{
	event.payload = UNLIKELY(payload.size) ? event_buffer_keep_payload(buffer, payload) : 0;
	VEC_RESERVE(&buffer->events, buffer->events.count + 1);
	buffer->events.items[buffer->events.count++] = event;
}

/* Keeps the first `count` events. */
static inline void event_buffer_truncate(struct event_buffer *buffer, size_t count)
{
	while (UNLIKELY(buffer->payloads.count) && buffer->events.count > count)
		if (VEC_POP(&buffer->events).payload)
			buffer->bytes.count -= VEC_POP(&buffer->payloads).size;
	buffer->events.count = count;
}

void event_buffer_add_batch(struct event_buffer *buffer, const struct event_batch *batch);
/* Adds a NOTE_GAP. */
void event_buffer_add_gap(struct event_buffer *buffer, uint64_t time, uint64_t lost_events);
/* All the events. Valid until the buffer next changes. */
struct event_batch event_buffer_batch(struct event_buffer *buffer);
/* Gives the first `count` events to `sink`, and removes them. */
void event_buffer_deliver(struct event_buffer *buffer, size_t count, struct event_sink *sink);
void event_buffer_clear(struct event_buffer *buffer);
void event_buffer_free(struct event_buffer *buffer);
