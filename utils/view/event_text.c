#include "utils/view/event_text.h"

const char *event_text(const struct event_batch *batch, struct event event, struct names *names,
		       byte_vec *buffer)
{
	if (!event.payload || event.kind == EVENT_SUSPEND)
		return NULL;
	struct payload payload = event_payload(batch, event);
	buffer->count = 0;
	if (event_opens(event)) {
		VEC_PUSH(buffer, '(');
		payload_format_values(payload, names, buffer);
		VEC_PUSH(buffer, ')');
	} else if (event_closes(event)) {
		payload_format_values(payload, names, buffer);
	} else if (note_kind_of(payload) == NOTE_TASK_NAME ||
		   note_kind_of(payload) == NOTE_TASK_EXIT ||
		   note_kind_of(payload) == NOTE_BACKTRACE) {
		return NULL;
	} else {
		payload_format_note(payload, buffer);
	}
	VEC_PUSH(buffer, '\0');
	return (const char *)buffer->items;
}
