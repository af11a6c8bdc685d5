/* Hash maps to 64-bit values, from 64-bit keys and from strings. A zeroed map is empty. */
#pragma once

#include "utils/base/vec.h"

struct map_entry {
	uint64_t key;
	uint64_t value;
};

/* An entry with the key 0 is free. So that key has a place of its own, after the others. */
struct map {
	struct map_entry *entries;
	size_t count;
	size_t capacity;
	bool has_zero;
};

/* A returned pointer is valid until the map next changes. */
uint64_t *map_find(const struct map *map, uint64_t key);
/* Finds the value, or adds it as 0. */
uint64_t *map_at(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);
#define AUTO_MAP __attribute__((cleanup(map_free)))

/* In an order that depends only on the keys and how they were added. */
#define MAP_FOR_EACH(entry, map) \
	for (struct map_entry *entry = (map)->entries; \
	     (map)->count && entry < (map)->entries + (map)->capacity + (map)->has_zero; entry++) \
		if (entry->key || entry == (map)->entries + (map)->capacity)

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

struct string_map_entry {
	char *key; /* a copy, which never moves */
	uint64_t value;
};

struct string_map {
	VEC(struct string_map_entry) entries; /* in the order added */
	struct map index; /* hash, or the next free number after it -> position + 1 */
};

uint64_t *string_map_find(const struct string_map *map, const char *key);
/* Finds the entry, or adds it with the value 0. */
struct string_map_entry *string_map_at(struct string_map *map, const char *key);
/* Borrowed from the map, in the order of strcmp(). */
string_vec string_map_sorted_keys(const struct string_map *map);
void string_map_free(struct string_map *map);
#define AUTO_STRING_MAP __attribute__((cleanup(string_map_free)))
