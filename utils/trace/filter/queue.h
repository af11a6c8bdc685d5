/* Events kept past the call that brought them, with copies of their payloads. */
#pragma once

#include "utils/base/vec.h"
#include "utils/trace/event.h"

/* A zeroed queue is empty. */
struct event_queue {
	VEC(struct event) events;
	VEC(struct payload) payloads; /* owns the bytes; in the order of their events */
};

void event_queue_push_payload(struct event_queue *queue, struct event event,
			      struct payload payload);

static inline void event_queue_push(struct event_queue *queue, struct event event,
				    struct payload payload)
{
	if (UNLIKELY(payload.size)) {
		event_queue_push_payload(queue, event, payload);
		return;
	}
	event.payload = 0;
	VEC_RESERVE(&queue->events, queue->events.count + 1);
	queue->events.items[queue->events.count++] = event;
}

/* Keeps the first `count` events. */
static inline void event_queue_truncate(struct event_queue *queue, size_t count)
{
	while (UNLIKELY(queue->payloads.count) && queue->events.count > count)
		if (VEC_POP(&queue->events).payload)
			free((void *)VEC_POP(&queue->payloads).bytes);
	queue->events.count = count;
}

/* Gives the first `count` events to `sink`, and removes them. */
void event_queue_deliver(struct event_queue *queue, size_t count, struct event_sink *sink);
void event_queue_free(struct event_queue *queue);
