/* The hex lines of `dump -v`: what is listed, as uftrace lays it out in bytes. */
#pragma once

#include "utils/base/printer.h"
#include "utils/trace/header.h"
#include "utils/trace/scheduler_records.h"

enum record_type { RECORD_ENTRY, RECORD_EXIT, RECORD_EVENT = 3 };

struct listed_record {
	uint64_t time;
	enum record_type type;
	bool has_values;
	uint32_t depth;
	uint64_t address; /* or the event's number */
};

/* Set `out`, and zero the rest. */
struct hex_lines {
	struct printer *out;
	uint64_t offset; /* counts the bytes that were shown; zero it for each file */
	byte_vec bytes;
};

void hex_lines_header(struct hex_lines *lines, const struct trace_header *header);
void hex_lines_record(struct hex_lines *lines, struct listed_record record);
void hex_lines_values(struct hex_lines *lines, struct payload values, uint8_t word_size);
void hex_lines_scheduler_record(struct hex_lines *lines, const struct scheduler_record *record);
