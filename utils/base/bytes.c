#include "utils/base/bytes.h"

#include <endian.h>

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_bytes(cursor, UINT64_MAX);
	return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
	return read_leb(cursor, false);
}

uint32_t cursor_uleb32(struct cursor *cursor)
{
	uint64_t value = cursor_uleb(cursor);

	cursor->failed |= value > UINT32_MAX;
	return value;
}

int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->at, left) : 0;
	const uint8_t *text = cursor_bytes(cursor, (uint64_t)length + 1);

	return text ? (const char *)text : "";
}

void bytes_put_fixed(byte_vec *bytes, uint64_t value, size_t size)
{
	value = htole64(value);
	VEC_APPEND(bytes, &value, size);
}

void bytes_put_uleb(byte_vec *bytes, uint64_t value)
{
	bytes_commit(bytes, put_uleb(bytes_reserve(bytes, ULEB_ROOM), value));
}

void bytes_put_sleb(byte_vec *bytes, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		VEC_PUSH(bytes, (uint8_t)(value | 0x80));
	VEC_PUSH(bytes, (uint8_t)(value & 0x7f));
}

void bytes_put_string(byte_vec *bytes, const char *text)
{
	VEC_APPEND(bytes, text, strlen(text) + 1);
}
