/* Little-endian numbers, LEB128 and strings in byte buffers. */
#pragma once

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

const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size);
/* An unsigned number of 1 to 8 bytes. */
uint64_t cursor_fixed(struct cursor *cursor, size_t size);
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
/* Up to and past a NUL; points into the input. */
const char *cursor_string(struct cursor *cursor);

void bytes_put_fixed(byte_vec *bytes, uint64_t value, size_t size);
void bytes_put_uleb(byte_vec *bytes, uint64_t value);
void bytes_put_sleb(byte_vec *bytes, int64_t value);
/* With its NUL. */
void bytes_put_string(byte_vec *bytes, const char *text);
