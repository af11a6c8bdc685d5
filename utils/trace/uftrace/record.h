/* A record of a thread's file, as uftrace lays it out: its time, then one word of bit fields. */
#pragma once

#include <endian.h>

#include "utils/base/bytes.h"

#define UF_RECORD_SIZE 16
#define UF_RECORD_MARK 5
#define UF_DEPTH_RANGE 1024

enum uf_record_kind { UF_ENTRY, UF_EXIT, UF_LOST, UF_EVENT };

struct uf_record {
	uint64_t time;
	uint64_t address; /* or the event's number */
	uint32_t depth;
	enum uf_record_kind kind;
	bool has_payload;
};

/* False if `in` does not start with a whole record. */
static inline bool uf_peek_record(const struct cursor *in, struct uf_record *record)
{
	uint64_t words[2];

	if (cursor_left(in) < UF_RECORD_SIZE)
		return false;
	memcpy(words, in->at, sizeof(words));
	uint64_t word = le64toh(words[1]);

	*record = (struct uf_record){ .time = le64toh(words[0]),
				      .address = word >> 16,
				      .depth = (word >> 6) % UF_DEPTH_RANGE,
				      .kind = (enum uf_record_kind)(word & 3),
				      .has_payload = word & 4 };
	return (word >> 3 & 7) == UF_RECORD_MARK;
}
