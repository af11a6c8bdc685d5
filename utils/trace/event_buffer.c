#include "utils/trace/event_buffer.h"

#include "utils/trace/payload.h"

static void keep_payload(struct event_buffer *buffer, struct event *event, struct payload payload)
{
	VEC_APPEND(&buffer->bytes, payload.bytes, payload.size);
	VEC_PUSH(&buffer->payloads, { .size = payload.size });
	event->payload = (uint32_t)buffer->payloads.count;
}

void event_buffer_add(struct event_buffer *buffer, struct event event, struct payload payload)
{
	event.payload = 0;
	if (payload.size)
		keep_payload(buffer, &event, payload);
	VEC_PUSH(&buffer->events, event);
}

void event_buffer_add_batch(struct event_buffer *buffer, const struct event_batch *batch)
{
	size_t first = buffer->events.count;

	VEC_APPEND(&buffer->events, batch->events, batch->count);
	for (size_t i = 0; batch->payloads && i < batch->count; i++) {
		if (batch->events[i].payload)
			keep_payload(buffer, &buffer->events.items[first + i],
				     event_payload(batch, batch->events[i]));
	}
}

void event_buffer_add_gap(struct event_buffer *buffer, uint64_t time, uint64_t lost_events)
{
	AUTO_VEC byte_vec note = { 0 };

	payload_put_note(&note, NOTE_GAP);
	payload_put_number(&note, (int64_t)lost_events);
	event_buffer_add(buffer, (struct event){ .time = time, .kind = EVENT_NOTE },
			 (struct payload){ note.items, note.count });
}

struct event_batch event_buffer_batch(struct event_buffer *buffer)
{
	const uint8_t *bytes = buffer->bytes.items;

	VEC_FOR_EACH (payload, &buffer->payloads) {
		payload->bytes = bytes;
		bytes += payload->size;
	}
	return (struct event_batch){ buffer->events.items, buffer->events.count,
				     buffer->payloads.count ? buffer->payloads.items : NULL };
}

void event_buffer_clear(struct event_buffer *buffer)
{
	buffer->events.count = buffer->payloads.count = buffer->bytes.count = 0;
}

void event_buffer_free(struct event_buffer *buffer)
{
	VEC_FREE(&buffer->events);
	VEC_FREE(&buffer->payloads);
	VEC_FREE(&buffer->bytes);
}
