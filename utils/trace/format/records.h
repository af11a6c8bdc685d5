/*
 * The records of the meta file. Each has a type and a size, so a reader skips types that it does
 * not know, and fields after those that it knows.
 */
#pragma once

#include "utils/base/bytes.h"
#include "utils/trace/catalog.h"
#include "utils/trace/format/format.h"

/* Starts a record, whose fields are to follow. Pass the result to record_end(). */
size_t record_begin(byte_vec *out, enum record_type type);
void record_end(byte_vec *out, size_t start);
/* False at the end of `in`, which fails if a record overruns it. */
bool record_take(struct cursor *in, uint64_t *type, struct cursor *fields);

/* `is_new` says that the item follows those already written, and does not replace one. */
void record_put_item(byte_vec *out, const struct catalog *catalog, enum catalog_table table,
		     uint32_t index, bool is_new);
/* Adds or replaces the item. False if it is malformed or refers to one that does not exist. */
bool record_take_item(struct cursor *fields, enum catalog_table table, struct catalog *catalog);

void record_put_placement(byte_vec *out, const struct placement *placement);
bool record_take_placement(struct cursor *fields, struct catalog *catalog);

/* Offset and time are stored as distances from `previous`, which may be zeroed. */
void chunk_entry_put(byte_vec *out, const struct chunk_entry *entry,
		     const struct chunk_entry *previous);
/* `entry` holds the previous one to begin with. */
bool chunk_entry_take(struct cursor *in, struct chunk_entry *entry);
