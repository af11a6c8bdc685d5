/* Reads a trace of our own format: reader.c loads the meta file, and cursor.c reads chunks. */
#pragma once

#include "utils/trace/event_buffer.h"
#include "utils/trace/format/clock.h"
#include "utils/trace/format/index.h"
#include "utils/trace/source.h"

struct reader {
	struct trace_source source;
	struct trace *trace;
	int meta;
	int events;
	uint64_t meta_offset; /* of the next block */
	uint64_t events_end; /* of the last chunk listed */
	bool has_enough; /* for TRACE_UP_TO_A_CALL */
	clock_points clock;
	struct index *index; /* NULL if the chunks are listed in memory instead */
	VEC(struct chunk_list) lists; /* by task */
	VEC(struct event_buffer) early_notes; /* likewise, with times in ticks */
	struct codec codec;
	byte_vec block;
};

struct error *reader_load(struct trace *trace);
struct error *reader_read_section(const struct trace *trace, size_t index, byte_vec *out);
uint64_t reader_chunk_count(const struct reader *reader, uint32_t task);
/* The task's chunk at `position`, or NULL. It lies in `page`, which is zeroed to begin with. */
const struct chunk_entry *reader_chunk(struct reader *reader, uint32_t task, uint64_t position,
				       struct chunk_page *page);
struct event_cursor *reader_open_cursor(struct trace_source *source, uint32_t task,
					const struct walk_limits *limits);
