/*
 * Builds protocol buffer messages field by field, with nanopb's encoder. A message is its bytes, so
 * a nested one is built first and then added to its parent.
 */
#pragma once

#include "utils/base/vec.h"

/* For every integer type with a varint encoding, enums and bool. */
void protobuf_add_number(byte_vec *message, uint32_t field, uint64_t value);
void protobuf_add_fixed64(byte_vec *message, uint32_t field, uint64_t value);
void protobuf_add_string(byte_vec *message, uint32_t field, const char *text);
/* Adds a nested message or a packed array, and empties it for its next use. */
void protobuf_move(byte_vec *message, uint32_t field, byte_vec *nested);
/* Appends to a packed array. */
void protobuf_pack_number(byte_vec *array, uint64_t value);
