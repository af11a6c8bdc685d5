#include "utils/trace/event_buffer.h"

#include "utils/trace/payload.h"

uint32_t event_buffer_keep_payload(struct event_buffer *buffer, struct payload payload)
{
	VEC_APPEND(&buffer->bytes, payload.bytes, payload.size);
	VEC_PUSH(&buffer->payloads, { .size = payload.size });
	return (uint32_t)buffer->payloads.count;
}

void event_buffer_add_batch(struct event_buffer *buffer, const struct event_batch *batch)
{
	size_t first = buffer->events.count;

	VEC_APPEND(&buffer->events, batch->events, batch->count);
	for (size_t i = 0; batch->payloads && i < batch->count; i++) {
		if (batch->events[i].payload)
			buffer->events.items[first + i].payload = event_buffer_keep_payload(
				buffer, event_payload(batch, batch->events[i]));
	}
}

void event_buffer_add_gap(struct event_buffer *buffer, uint64_t time, uint64_t lost_events)
{
	AUTO_VEC byte_vec note = { 0 };

	payload_put_note(&note, NOTE_GAP);
	payload_put_number(&note, (int64_t)lost_events);
	event_buffer_add(buffer, (struct event){ .time = time, .kind = EVENT_NOTE },
			 payload_of(&note));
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

void event_buffer_deliver(struct event_buffer *buffer, size_t count, struct event_sink *sink)
{
	if (!count)
		return;
	struct event_batch batch = event_buffer_batch(buffer);
	size_t payloads = 0, bytes = 0;

	batch.count = count;
	sink->consume(sink, &batch);
	for (size_t i = 0; i < count && payloads < buffer->payloads.count; i++) {
		if (batch.events[i].payload)
			bytes += batch.payloads[payloads++].size;
	}
	VEC_REMOVE_FIRST(&buffer->events, count);
	VEC_REMOVE_FIRST(&buffer->payloads, payloads);
	VEC_REMOVE_FIRST(&buffer->bytes, bytes);
	for (size_t i = 0; payloads && i < buffer->events.count; i++) {
		if (buffer->events.items[i].payload)
			buffer->events.items[i].payload -= payloads;
	}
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
