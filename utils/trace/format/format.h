/* The numbers of the trace format. doc/trace-format.md says what they mean; none may change. */
#pragma once

#include <stdint.h>

#include "utils/base/macros.h"

#define TRACE_MAGIC "tracer\0\n"
#define TRACE_MAGIC_SIZE 8
#define TRACE_VERSION 1

#define META_FILE "meta"
#define EVENTS_FILE "events"
#define INDEX_FILE "index"
#define SECTION_PREFIX "section-"
#define SNAPSHOT_PREFIX "snapshot-"
/* A section or snapshot has this suffix until it is complete. */
#define UNFINISHED_SUFFIX ".new"

/* Opens the meta file. Little-endian. */
struct meta_header {
	char magic[TRACE_MAGIC_SIZE];
	uint32_t version;
	uint32_t id; /* random; ties the files of one trace together */
};

enum record_type {
	RECORD_MODULE = 1,
	RECORD_FUNCTION,
	RECORD_ARC,
	RECORD_TASK,
	RECORD_CHUNK,
	RECORD_CLOCK_POINT,
	RECORD_INFO,
	RECORD_GAP,
	RECORD_SECTION,
	RECORD_SNAPSHOTS,
	RECORD_END,
	RECORD_PLACEMENT,
	RECORD_EARLY_NOTE,
	RECORD_SAMPLES,
};

/* The same moment on the recorder's counter and on CLOCK_MONOTONIC. */
struct clock_point {
	uint64_t ticks;
	uint64_t ns;
};

#define BLOCK_SIZE_LIMIT GIB
#define CHUNK_EVENT_LIMIT (1U << 20)
#define CHUNKS_PER_PAGE 64

/* A token gives the shape of an event: TOKEN_FIRST_ARC + arc opens a frame. */
enum { TOKEN_CLOSE, TOKEN_NOTE, TOKEN_FIRST_ARC };

/*
 * The ticks since the previous event are a head byte and perhaps a tail. A head below HEAD_WIDE is
 * the number itself. One above gives its high byte, and HEAD_LONG says that the tail is a varint.
 */
#define HEAD_WIDE 192
#define HEAD_LONG 255
#define WIDE_DELTA_LIMIT ((HEAD_LONG - HEAD_WIDE) << 8)

/* Beside an event's kind in the stream of extras. */
#define EXTRA_HAS_PAYLOAD 0x10

/* A chunk that starts deeper than this stores only the frames that the one before it changed. */
#define WHOLE_STACK_LIMIT 512

enum chunk_flag {
	CHUNK_HAS_NOTES = 1,
	CHUNK_PARTIAL_STACK = 2,
};

/* What the meta file says of a chunk: enough to tell whether it is worth reading. */
struct chunk_entry {
	uint64_t offset; /* of its block in the events file */
	uint64_t first_ticks;
	uint64_t last_ticks;
	uint32_t size; /* of its block */
	uint32_t task;
	uint32_t events;
	uint32_t calls;
	uint32_t min_depth; /* the fewest frames open at any moment */
	uint32_t flags;
};
