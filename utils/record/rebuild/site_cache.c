#include "utils/record/rebuild/site_cache.h"

#include "utils/base/pages.h"

#define FIRST_BITS 8
#define QUICK_GROWTH_BITS 16

/* Even if every entry has the last home, they all fit, with a free place after them. */
static size_t place_count(unsigned bits)
{
	return ((size_t)3 << bits) / 2 + 1;
}

static void place_call(struct site_cache *cache, const struct known_call *call)
{
	struct known_call *place = site_cache_home(cache, call->key);

	while (place->key.site)
		place++;
	*place = *call;
}

static void grow(struct site_cache *cache)
{
	AUTO_FREE struct known_call *old = cache->places;
	size_t old_count = old ? place_count(cache->bits) : 0;

	cache->bits = !old ? FIRST_BITS : cache->bits + 1 + (cache->bits < QUICK_GROWTH_BITS);
	cache->places = allocate_table(place_count(cache->bits), sizeof(*cache->places));
	for (size_t i = 0; i < old_count; i++) {
		if (old[i].key.site)
			place_call(cache, &old[i]);
	}
}

void site_cache_add(struct site_cache *cache, const struct known_call *call)
{
	if (!cache->places || 2 * cache->count >= (size_t)1 << cache->bits)
		grow(cache);
	place_call(cache, call);
	cache->count++;
}

void site_cache_free(struct site_cache *cache)
{
	free(TAKE(cache->places));
	cache->count = 0;
}
