/* Whole files in and out. */
#pragma once

#include <sys/stat.h>

#include "utils/base/vec.h"

/* Appends a file, or a pipe, to `out`. A NUL follows the last byte, and is not counted. */
struct error *file_read(const char *path, uint64_t size_limit, byte_vec *out);
struct error *file_read_descriptor(int descriptor, uint64_t size_limit, byte_vec *out);
/* Writes all of it, whatever signals arrive. Sets errno on failure. */
MUST_USE bool file_write_all(int descriptor, const void *bytes, size_t size);
MUST_USE bool file_write_at(int descriptor, uint64_t offset, const void *bytes, size_t size);

static inline bool file_status_is_same(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* False if either is missing. */
bool file_is_same(const char *one, const char *other);
/* Removes a directory and all below it, without following links. */
struct error *file_remove_tree(const char *path);
