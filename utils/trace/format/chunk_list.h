/*
 * The entries of one task's chunks, in time order. They are packed in pages that can each be read
 * alone, whether they lie in memory or in the index file.
 */
#pragma once

#include "utils/base/bytes.h"
#include "utils/trace/format/format.h"

/* Over all of a task's chunks. */
struct chunk_totals {
	uint64_t chunks;
	uint64_t events; /* a chunk with only a stack counts as one, for it opens those frames */
	uint64_t calls;
	uint64_t bytes;
	uint64_t first_ticks;
	uint64_t last_ticks;
	uint64_t flags; /* those that any chunk has */
};

/* Zeroed to begin with. */
struct chunk_list {
	struct chunk_totals totals;
	struct chunk_entry last;
	byte_vec packed; /* some 20 bytes a chunk */
	u64_vec page_starts; /* in `packed` */
};

struct chunk_page {
	uint64_t first; /* the position of entries[0] among the task's chunks */
	size_t count;
	struct chunk_entry entries[CHUNKS_PER_PAGE];
};

void chunk_list_add(struct chunk_list *list, const struct chunk_entry *entry);
void chunk_list_free(struct chunk_list *list);
/* Reads the page that has the chunk at `position`. False if the list is not that long. */
bool chunk_list_read_page(const struct chunk_list *list, uint64_t position,
			  struct chunk_page *page);

/* The same from `in`, which starts at that page of a list of `chunks`. False if it is malformed. */
bool chunk_page_take(struct cursor in, uint64_t position, uint64_t chunks, struct chunk_page *page);
