/* Follows the pointers of a call as its spec says (utils/protocol/capture.h), into a message. */
#pragma once

#include "libmcount/peek.h"
#include "utils/protocol/capture.h"

struct message {
	uint8_t *at, *end;
	struct peeker peeker;
	size_t text_bytes; /* so far */
	bool lacks_room; /* so something is missing or was cut short */
};

/* Inlined, so that a constant size makes it a store. */
static inline void message_put(struct message *message, const void *bytes, size_t size)
{
	__builtin_memcpy(message->at, bytes, size);
	message->at += size;
}

struct bytes {
	const uint8_t *start;
	size_t size;
};

/* The most that they can add to a message. */
size_t targets_largest_size(const struct capture_target *targets, size_t count);
/* An entry's targets have no `exit_id`. */
void targets_put(struct message *message, const struct capture_target *targets, size_t count,
		 struct bytes words, uint16_t exit_id);
/* At an entry, for the targets of its exit. */
void targets_keep_words(uintptr_t slot, const struct capture_spec *spec, struct bytes words);
/* Once the exit has been sent. */
void targets_drop_words(uintptr_t slot, const struct capture_spec *spec);
