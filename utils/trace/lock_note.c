#include "utils/trace/lock_note.h"

#include <inttypes.h>

#include "utils/base/text.h"
#include "utils/trace/names.h"

void lock_note_put(byte_vec *bytes, const struct lock_note *note)
{
	payload_put_note(bytes, NOTE_LOCK);
	payload_put_number(bytes, note->step);
	payload_put_number(bytes, note->number);
	if (note->step == LOCK_WAIT_END)
		return;
	payload_put_number(bytes, note->kind);
	payload_put_number(bytes, note->flags);
	payload_put_value(bytes, &note->object);
	payload_put_value(bytes, &note->caller);
	if (note->mutex.number)
		payload_put_value(bytes, &note->mutex);
}

bool lock_note_read(struct payload payload, struct lock_note *out)
{
	enum { STEP, NUMBER, KIND, FLAGS, OBJECT, CALLER, MUTEX, FIELDS };
	struct value values[FIELDS];
	size_t count = 0;

	if (payload_take_note(&payload) != NOTE_LOCK)
		return false;
	while (count < FIELDS && payload_take_value(&payload, &values[count]))
		count++;
	if (count <= NUMBER || values[STEP].number >= LOCK_STEPS)
		return false;
	*out = (struct lock_note){ .step = (enum lock_step)values[STEP].number,
				   .number = (int32_t)values[NUMBER].number };
	if (out->step == LOCK_WAIT_END)
		return true;
	if (count <= CALLER || values[KIND].number >= LOCK_UNKNOWN)
		return false;
	out->kind = (enum lock_kind)values[KIND].number;
	out->flags = (unsigned)values[FLAGS].number;
	out->object = values[OBJECT];
	out->caller = values[CALLER];
	if (count > MUTEX)
		out->mutex = values[MUTEX];
	return true;
}

const char *lock_kind_name(enum lock_kind kind)
{
	static const char *const names[LOCK_KINDS] = {
		[LOCK_MUTEX] = "mutex",		[LOCK_READ] = "rwlock",
		[LOCK_WRITE] = "rwlock",	[LOCK_CONDITION] = "condition variable",
		[LOCK_SEMAPHORE] = "semaphore", [LOCK_THREAD] = "thread",
		[LOCK_FUTEX] = "futex",		[LOCK_UNKNOWN] = "wake-up by thread",
	};

	return names[kind];
}

char *lock_place_text(const struct value *place, struct names *names)
{
	if (!place->text_length)
		return format_string("%#" PRIx64, place->number);
	AUTO_FREE char *raw = copy_prefix(place->text, place->text_length);
	const char *offset = strrchr(raw, '+') ?: strchr(raw, '\0');
	AUTO_FREE char *shown =
		names ? format_string("%s%s", names_symbol(names, raw, (size_t)(offset - raw)),
				      offset) :
			NULL;

	return text_for_terminal(shown ?: raw);
}

char *lock_note_text(const struct lock_note *note)
{
	if (note->step == LOCK_WAIT_END)
		return note->number ? format_string("lock:wait-end (%s)", strerror(note->number)) :
				      copy_string("lock:wait-end");
	if (note->kind == LOCK_THREAD)
		return format_string("lock:wait (thread %" PRId32 ")", note->number);
	AUTO_FREE char *object = lock_place_text(&note->object, NULL);

	return format_string("lock:%s (%s %s)", note->step == LOCK_WAIT ? "wait" : "release",
			     lock_kind_name(note->kind), object);
}
