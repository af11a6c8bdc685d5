/* What each pair of a hook's site and a return address means in one process. Zeroed to begin with.
 */
#pragma once

#include "utils/protocol/ring.h"
#include "utils/record/rebuild/frame.h"

struct known_call {
	struct ring_call key; /* its site is 0 while the place is free */
	struct frame_start start;
	uint32_t function_address; /* the low half of where the process has it */
	uint32_t tail_arc; /* NO_INDEX until it has been a tail call */
};

struct site_cache {
	struct known_call *places;
	size_t count;
	unsigned bits; /* of the number of places */
	uint32_t unloads; /* as in struct ring_module */
};

static inline struct known_call *site_cache_home(const struct site_cache *cache,
						 struct ring_call key)
{
	uint64_t hash = (key.site + (key.return_address << 20)) * 0x9e3779b97f4a7c15ULL;

	return &cache->places[hash >> (64 - cache->bits)];
}

/* Places run on past the last home, up to a free one, so a search need not wrap around. */
static inline struct known_call *site_cache_find(const struct site_cache *cache,
						 struct ring_call key)
{
	for (struct known_call *place = cache->places ? site_cache_home(cache, key) : NULL;
	     place && place->key.site; place++) {
		if (LIKELY(place->key.site == key.site &&
			   place->key.return_address == key.return_address))
			return place;
	}
	return NULL;
}

/* Its key must be new, and have a site. */
void site_cache_add(struct site_cache *cache, const struct known_call *call);
/* Leaves it empty, and usable. */
void site_cache_free(struct site_cache *cache);
