/*
 * Files kept between recordings in $XDG_CACHE_HOME/tracer. An entry appears whole or not at all,
 * and ends in a checksum of its name and contents. The least recently used go when the limit is
 * passed. Any number of recorders may share the cache, and may be killed. Trouble with it is never
 * an error: the caller does the work instead.
 */
#pragma once

#include "utils/base/vec.h"

#define DEFAULT_CACHE_SIZE (2 * GIB)

struct plan_cache;

/* NULL if there is no directory that only this user can write to. */
struct plan_cache *plan_cache_open(uint64_t size_limit);
void plan_cache_close(struct plan_cache *cache);
/* Whether its files may be mapped as code. */
bool plan_cache_can_execute(const struct plan_cache *cache);

/* A descriptor that the caller closes, or -1. It stays good if the entry is evicted. */
int plan_cache_find(struct plan_cache *cache, const char *name);

struct cache_entry {
	int descriptor; /* to write the contents to */
	char *temporary_path;
};

bool plan_cache_begin(struct plan_cache *cache, struct cache_entry *entry);
/* Publishes the entry if `is_complete`, and gives a descriptor as plan_cache_find() does. */
int plan_cache_finish(struct plan_cache *cache, struct cache_entry *entry, const char *name,
		      bool is_complete);
/* The same, for a caller that has no use for the descriptor. */
void plan_cache_store(struct plan_cache *cache, struct cache_entry *entry, const char *name,
		      bool is_complete);
