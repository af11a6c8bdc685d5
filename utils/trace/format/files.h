/*
 * The files of a trace being written. Records and chunks wait in memory until a commit, which puts
 * the chunks on disk before the records that list them. After a failure nothing more is written.
 */
#pragma once

#include "utils/trace/format/index.h"
#include "utils/trace/format/records.h"

struct trace_file {
	const char *name;
	int fd;
	uint32_t section; /* added to the id, so that sections cannot be mixed up */
	uint64_t size; /* once `pending` is written */
	byte_vec pending;
};

struct trace_files {
	char *path;
	int directory;
	uint32_t id;
	struct trace_file meta;
	struct trace_file events;
	struct trace_file index; /* created when there is something to put in it */
	struct index_writer indexer;
	byte_vec records; /* append to it, then call files_records_added() */
	size_t chunk_record_bytes; /* how much of that lists chunks */
	uint64_t committed_events; /* the size of the events file at the last commit */
	u64_vec section_sizes;
	struct codec codec;
	struct error *error;
};

/* Takes over `directory`, an empty one. A failure is left in files->error, as by all of these. */
void files_open(struct trace_files *files, const char *path, int directory);
/* Starts a trace that has the records and sections of `source`, and no chunks yet. */
void files_open_copy(struct trace_files *files, const char *path, int directory,
		     struct trace_files *source);
void files_records_added(struct trace_files *files);
/* Stores a chunk and lists it, filling in its offset and size. */
void files_add_chunk(struct trace_files *files, struct chunk_entry entry, const void *body,
		     size_t size);
/* `index` is that of an earlier section, or the next. */
void files_put_section(struct trace_files *files, size_t index, const void *bytes, size_t size);
void files_commit(struct trace_files *files);
/* Marks the trace as whole, and returns the first failure. */
struct error *files_close(struct trace_files *files, uint64_t *size);
