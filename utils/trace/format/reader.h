/* Reads a trace of our own format: reader.c loads the meta file, and cursor.c reads chunks. */
#pragma once

#include "utils/trace/format/block.h"
#include "utils/trace/format/clock.h"
#include "utils/trace/source.h"

struct task_index {
	byte_vec entries; /* packed, at some 20 bytes a chunk, so that memory hardly grows */
	struct chunk_entry last;
	uint64_t first_ticks;
};

struct reader {
	struct trace_source source;
	struct trace *trace;
	int meta;
	int events;
	uint64_t meta_offset; /* of the next block */
	uint64_t events_end; /* of the last chunk listed */
	clock_points clock;
	VEC(struct task_index) tasks;
	struct codec codec;
	byte_vec block;
};

struct error *reader_load(struct trace *trace);
struct error *reader_read_section(const struct trace *trace, size_t index, byte_vec *out);
struct event_cursor *reader_open_cursor(struct trace_source *source, uint32_t task,
					const struct walk_limits *limits);
