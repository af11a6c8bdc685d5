/* Finds the files that a command writes, since those are the real output of a compiler and its
 * like. */
#pragma once

#include "utils/base/map.h"

struct written;

struct error *written_open(struct written **out);
void written_close(struct written *written);

/* Watches the directory, and with `is_deep` those below it, the nearest first and up to a limit. */
void written_watch(struct written *written, const char *directory, bool is_deep);

/*
 * Adds the regular files that were written since the last call, and are still there, each with the
 * hash of its contents. With NULL, only forgets them.
 */
void written_take(struct written *written, struct string_map *files);

/* Never 0, but for what is no readable regular file. */
uint64_t hash_of_file(const char *path);
#define EMPTY_HASH 1
