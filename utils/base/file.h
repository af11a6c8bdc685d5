/* Whole files in and out. */
#pragma once

#include "utils/base/vec.h"

/* Appends a file, or a pipe, to `out`. A NUL follows the last byte, and is not counted. */
struct error *file_read(const char *path, uint64_t size_limit, byte_vec *out);
struct error *file_read_descriptor(int descriptor, uint64_t size_limit, byte_vec *out);
/* Writes all of it, whatever signals arrive. Sets errno on failure. */
MUST_USE bool file_write_all(int descriptor, const void *bytes, size_t size);
/* Removes a directory and all below it, without following links. */
struct error *file_remove_tree(const char *path);
