/*
 * The index file, with which a long trace opens, and a time is found in it, without reading the
 * list of all its chunks. It only repeats what the meta file says, so a reader that finds it
 * missing, unfinished or damaged loses nothing but time.
 */
#pragma once

#include "utils/trace/format/block.h"
#include "utils/trace/format/chunk_list.h"

/* What an index knows of the other files. */
struct index_scope {
	uint64_t meta_size;
	uint64_t events_size;
	u64_vec meta_blocks; /* the offsets of those that have more than chunk records */
};

/* Set `id`, and zero the rest. It keeps only the last page of each task. */
struct index_writer {
	uint32_t id;
	struct index_scope scope; /* for the caller to fill in */
	VEC(struct index_writer_task) tasks;
	uint64_t size; /* of the file so far */
};

/* These two append the next bytes of the file to `out`. */
void index_writer_add(struct index_writer *writer, const struct chunk_entry *entry, byte_vec *out);
/* A trace in which no task has filled a page is quick to read as it is, and gets no bytes. */
void index_writer_finish(struct index_writer *writer, byte_vec *out);
void index_writer_free(struct index_writer *writer);

struct index_task {
	struct chunk_totals totals;
	uint64_t directory; /* where the file has the offsets of its pages */
};

struct index {
	int fd;
	uint32_t id;
	struct index_scope scope;
	VEC(struct index_task) tasks;
	byte_vec block;
};

/* NULL unless the trace has a finished index of a meta file of that size. */
struct index *index_open(int directory, uint32_t id, uint64_t meta_size);
void index_close(struct index *index);
/* Reads the page that has the task's chunk at `position`, which exists. False if it is damaged. */
bool index_read_page(struct index *index, uint32_t task, uint64_t position,
		     struct chunk_page *page);
