#include "utils/trace/filter/queue.h"

void event_queue_push_payload(struct event_queue *queue, struct event event, struct payload payload)
{
	uint8_t *bytes = NEW_ARRAY(uint8_t, payload.size);
	memcpy(bytes, payload.bytes, payload.size);
	VEC_PUSH(&queue->payloads, (struct payload){ bytes, payload.size });
	event.payload = queue->payloads.count;
	VEC_PUSH(&queue->events, event);
}

void event_queue_deliver(struct event_queue *queue, size_t count, struct event_sink *sink)
{
	if (!count)
		return;
	struct event *events = queue->events.items;
	struct payload *payloads = queue->payloads.items;
	sink->consume(sink, &(struct event_batch){ events, count, payloads });

	size_t used = 0;
	for (size_t i = 0; i < count && used < queue->payloads.count; i++)
		if (events[i].payload)
			free((void *)payloads[used++].bytes);
	queue->events.count -= count;
	memmove(events, events + count, queue->events.count * sizeof(*events));
	if (!used)
		return;
	queue->payloads.count -= used;
	memmove(payloads, payloads + used, queue->payloads.count * sizeof(*payloads));
	VEC_FOR_EACH (event, &queue->events)
		if (event->payload)
			event->payload -= used;
}

void event_queue_free(struct event_queue *queue)
{
	event_queue_truncate(queue, 0);
	VEC_FREE(&queue->events);
	VEC_FREE(&queue->payloads);
}
