#include "utils/base/map.h"

#include <xxhash.h>

#include "utils/base/pages.h"

static size_t home_of(const struct map *map, uint64_t key)
{
	key *= 0x9e3779b97f4a7c15ULL;
	key ^= key >> 32;
	key *= 0x9e3779b97f4a7c15ULL;
	return (size_t)(key >> 32) & (map->capacity - 1);
}

/* The entry that holds `key`, or the free one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
	size_t at = key ? home_of(map, key) : map->capacity;

	while (map->entries[at].key && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static bool is_taken(const struct map *map, const struct map_entry *entry, uint64_t key)
{
	return key ? entry->key : map->has_zero;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(old.capacity * 2, 16);
	map->entries = allocate_table(map->capacity + 1, sizeof(*map->entries));
	MAP_FOR_EACH (entry, &old)
		*probe(map, entry->key) = *entry;
	free(old.entries);
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	struct map_entry *entry = probe(map, key);

	return is_taken(map, entry, key) ? &entry->value : NULL;
}

uint64_t *map_at(struct map *map, uint64_t key)
{
	if (map->count >= map->capacity / 8 * 5)
		grow(map);
	struct map_entry *entry = probe(map, key);

	if (!is_taken(map, entry, key)) {
		*entry = (struct map_entry){ .key = key };
		map->has_zero |= !key;
		map->count++;
	}
	return &entry->value;
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_find(map, key))
		return;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return;
	}
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(probe(map, key) - map->entries);

	/* Pull back the entries that a probe could no longer reach across the hole. */
	for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].key = 0;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

/* Leaves in `hash` the index key that names the entry, or that a new one is to take. */
static struct string_map_entry *probe_string(const struct string_map *map, const char *key,
					     uint64_t *hash)
{
	*hash = XXH3_64bits(key, strlen(key));
	for (const uint64_t *position; (position = map_find(&map->index, *hash)); ++*hash) {
		if (!strcmp(map->entries.items[*position - 1].key, key))
			return &map->entries.items[*position - 1];
	}
	return NULL;
}

uint64_t *string_map_find(const struct string_map *map, const char *key)
{
	uint64_t hash;
	struct string_map_entry *entry = probe_string(map, key, &hash);

	return entry ? &entry->value : NULL;
}

struct string_map_entry *string_map_at(struct string_map *map, const char *key)
{
	uint64_t hash;
	struct string_map_entry *entry = probe_string(map, key, &hash);

	if (entry)
		return entry;
	VEC_PUSH(&map->entries, { .key = copy_string(key) });
	*map_at(&map->index, hash) = map->entries.count;
	return &VEC_LAST(&map->entries);
}

void string_map_free(struct string_map *map)
{
	VEC_FOR_EACH (entry, &map->entries)
		free(entry->key);
	VEC_FREE(&map->entries);
	map_free(&map->index);
}

static int compare_keys(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

string_vec string_map_sorted_keys(const struct string_map *map)
{
	string_vec keys = { 0 };

	VEC_FOR_EACH (entry, &map->entries)
		VEC_PUSH(&keys, entry->key);
	VEC_SORT(&keys, compare_keys);
	return keys;
}
