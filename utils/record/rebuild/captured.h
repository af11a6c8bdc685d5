/* One message of captured values (utils/protocol/capture.h), and the values that it stands for. */
#pragma once

#include "utils/plan/capture/capture.h"
#include "utils/record/rebuild/namer.h"

/* It points into the message. */
struct captured {
	struct capture_request request;
	struct payload words, floats, counters, targets;
};

static inline struct payload take_captured_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);

	return (struct payload){ bytes, bytes ? size : 0 };
}

/* False if it is too short. Any bytes are safe, even if they change meanwhile. */
static inline __attribute__((always_inline)) bool captured_take_apart(const void *body, size_t size,
								      struct captured *out)
{
	const struct capture_request *request = &out->request;

	if (size < sizeof(*request))
		return false;
	memcpy(&out->request, body, sizeof(*request));
	struct cursor cursor =
		cursor_of((const uint8_t *)body + sizeof(*request), size - sizeof(*request));
	size_t counters = (request->flags & CAPTURE_STATM ? STATM_COUNTERS : 0) +
			  (request->flags & CAPTURE_PAGE_FAULTS ? PAGE_FAULT_COUNTERS : 0);

	out->words = take_captured_bytes(&cursor, (size_t)request->word_count * request->word_size);
	out->floats = take_captured_bytes(&cursor, request->float_bytes);
	out->counters = take_captured_bytes(&cursor, counters * sizeof(uint64_t));
	out->targets = take_captured_bytes(&cursor, cursor_left(&cursor));
	return !cursor.failed;
}

/* The quick way of the two below, from a message's body. False if it does not serve. */
static inline bool captured_put_plain(byte_vec *payload, const void *body, size_t size,
				      const struct plain_numbers *numbers)
{
	const uint8_t *words = (const uint8_t *)body + sizeof(struct capture_request);

	if (!numbers->end || size < sizeof(struct capture_request) + numbers->end)
		return false;
	const struct plain_number *number = numbers->all.items, *end = number + numbers->all.count;
	uint8_t *at = bytes_reserve(payload, numbers->all.count * VALUE_HEAD_ROOM);

	for (uint64_t word; number < end; number++) {
		memcpy(&word, words + number->offset, sizeof(word));
		memcpy(at, number->head, sizeof(number->head));
		at = put_uleb(at + 3, word & number->mask);
		*at++ = 0; /* it has no text */
	}
	bytes_commit(payload, at);
	return true;
}

/* These append the values of an entry, and of an exit. */
void captured_put_arguments(byte_vec *payload, struct namer *namer, const struct captured *captured,
			    const struct capture *capture);
/* `used` has a bit for each part whose kept words an inner call of a chain of tail calls has shown.
 */
void captured_put_result(byte_vec *payload, struct namer *namer, const struct captured *captured,
			 const struct capture *capture, uint32_t *used);
