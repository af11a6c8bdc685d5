#include "utils/view/protobuf.h"

#if __has_include(<nanopb/pb_encode.h>)
#include <nanopb/pb_encode.h>
#else
#include <pb_encode.h>
#endif

/* A tag and a 64-bit varint. */
#define LONGEST_FIELD_HEAD 15

/* A stream into the message's spare room, which is made large enough for no write to fail. */
static pb_ostream_t stream_after(byte_vec *message, size_t size)
{
	size_t room = LONGEST_FIELD_HEAD + size;
	VEC_RESERVE(message, message->count + room);
	return pb_ostream_from_buffer(message->items + message->count, room);
}

void protobuf_add_number(byte_vec *message, uint32_t field, uint64_t value)
{
	pb_ostream_t stream = stream_after(message, 0);
	pb_encode_tag(&stream, PB_WT_VARINT, field);
	pb_encode_varint(&stream, value);
	message->count += stream.bytes_written;
}

void protobuf_add_fixed64(byte_vec *message, uint32_t field, uint64_t value)
{
	pb_ostream_t stream = stream_after(message, 0);
	pb_encode_tag(&stream, PB_WT_64BIT, field);
	pb_encode_fixed64(&stream, &value);
	message->count += stream.bytes_written;
}

static void add_bytes(byte_vec *message, uint32_t field, const void *bytes, size_t size)
{
	pb_ostream_t stream = stream_after(message, size);
	pb_encode_tag(&stream, PB_WT_STRING, field);
	pb_encode_string(&stream, bytes, size);
	message->count += stream.bytes_written;
}

void protobuf_add_string(byte_vec *message, uint32_t field, const char *text)
{
	add_bytes(message, field, text, strlen(text));
}

void protobuf_move(byte_vec *message, uint32_t field, byte_vec *nested)
{
	add_bytes(message, field, nested->items, nested->count);
	nested->count = 0;
}

void protobuf_pack_number(byte_vec *array, uint64_t value)
{
	pb_ostream_t stream = stream_after(array, 0);
	pb_encode_varint(&stream, value);
	array->count += stream.bytes_written;
}
