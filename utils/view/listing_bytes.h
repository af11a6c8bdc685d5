/* The hex lines of `dump -v`: what is listed, as uftrace lays it out in bytes. */
#pragma once

#include "utils/base/printer.h"
#include "utils/trace/uftrace/header.h"
#include "utils/trace/uftrace/record.h"
#include "utils/trace/uftrace/scheduler_records.h"

/* Set `out`, and zero the rest. */
struct hex_lines {
	struct printer *out;
	uint64_t offset; /* counts the bytes that were shown; zero it for each file */
	byte_vec bytes;
};

void hex_lines_header(struct hex_lines *lines, const struct trace_header *header);
void hex_lines_record(struct hex_lines *lines, struct uf_record record);
void hex_lines_values(struct hex_lines *lines, struct payload values, uint8_t word_size);
void hex_lines_scheduler_record(struct hex_lines *lines, const struct scheduler_record *record);
