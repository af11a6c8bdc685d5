/* Little-endian numbers, LEB128 and strings in byte buffers. */
#pragma once

#include <endian.h>

#include "utils/base/vec.h"

/*
 * Reads input that cannot be trusted. A read past the end, or of a malformed number, gives zero
 * (NULL for bytes, "" for a string) and sets `failed` for good, so that one check after several
 * reads is enough.
 */
struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct cursor cursor_of(const void *bytes, size_t size)
{
	return (struct cursor){ bytes, size ? (const uint8_t *)bytes + size : bytes, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (cursor->failed || size > cursor_left(cursor)) {
		cursor->failed = true;
		cursor->at = cursor->end;
		return NULL;
	}
	if (size)
		cursor->at += size;
	return start;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

uint64_t cursor_uleb(struct cursor *cursor);
/* One that does not fit is malformed. */
uint32_t cursor_uleb32(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
/* Up to and past a NUL; points into the input. */
const char *cursor_string(struct cursor *cursor);

/* For writing several fields with one check: reserve room, fill it, and commit the end. */
static inline uint8_t *bytes_reserve(byte_vec *bytes, size_t size)
{
	VEC_RESERVE(bytes, bytes->count + size);
	return bytes->items + bytes->count;
}

static inline void bytes_commit(byte_vec *bytes, const uint8_t *end)
{
	bytes->count = (size_t)(end - bytes->items);
}

#define ULEB_ROOM ((size_t)10)

static inline uint8_t *put_uleb(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at = (uint8_t)value;
	return at + 1;
}

void bytes_put_fixed(byte_vec *bytes, uint64_t value, size_t size);
void bytes_put_uleb(byte_vec *bytes, uint64_t value);
void bytes_put_sleb(byte_vec *bytes, int64_t value);
/* With its NUL. */
void bytes_put_string(byte_vec *bytes, const char *text);
