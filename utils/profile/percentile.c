#include "utils/profile/percentile.h"

#include "utils/base/log_bucket.h"
#include "utils/profile/count.h"

/* The first histogram has 2^this buckets for each power of two, and later ones 2^this in all. */
#define COARSE_BITS 4
#define FINE_BITS 10

/* The wanted time is the `rank`th, from 1, of those in [low, low + 2^width_bits). */
struct target {
	uint64_t low;
	uint64_t rank;
	uint8_t width_bits;
	uint8_t bucket_bits; /* of the histogram being made of it */
};

struct percentile_search {
	struct call_observer observer;
	u32_vec percentiles;
	VEC(struct target) targets; /* for each row, one for each percentile; none at first */
	struct map buckets; /* (row at first, then target; bucket) -> weighted calls */
};

static struct target coarse_range(uint32_t bucket)
{
	return (struct target){ .low = log_bucket_start(bucket, COARSE_BITS),
				.width_bits = log_bucket_width_bits(bucket, COARSE_BITS) };
}

static void observe_coarsely(struct call_observer *observer, const struct timed_call *call,
			     uint64_t weight)
{
	struct percentile_search *search =
		CONTAINER_OF(observer, struct percentile_search, observer);
	count_add(map_at(&search->buckets,
			 map_pair(call->row, log_bucket_of(call->total, COARSE_BITS))),
		  weight);
}

static void observe_finely(struct call_observer *observer, const struct timed_call *call,
			   uint64_t weight)
{
	struct percentile_search *search =
		CONTAINER_OF(observer, struct percentile_search, observer);
	size_t first = call->row * search->percentiles.count;
	for (size_t i = first; i < first + search->percentiles.count && i < search->targets.count;
	     i++) {
		const struct target *target = &search->targets.items[i];
		uint64_t offset = call->total - target->low;
		if (target->width_bits && !(offset >> target->width_bits))
			count_add(map_at(&search->buckets,
					 map_pair(i, offset >> target->bucket_bits)),
				  weight);
	}
}

struct percentile_search *percentile_search_new(const uint32_t *percentiles, size_t count)
{
	struct percentile_search *search = NEW(struct percentile_search);
	search->observer.observe = observe_coarsely;
	VEC_APPEND(&search->percentiles, percentiles, count);
	return search;
}

void percentile_search_free(struct percentile_search *search)
{
	VEC_FREE(&search->percentiles);
	VEC_FREE(&search->targets);
	map_free(&search->buckets);
	free(search);
}

struct call_observer *percentile_search_observer(struct percentile_search *search)
{
	return &search->observer;
}

/* The bucket that holds `*rank`, which becomes the rank within it. */
static const struct map_entry *find_rank(const struct map_entry *bucket, size_t count,
					 uint64_t *rank)
{
	for (; count > 1 && *rank > bucket->value; count--, bucket++)
		*rank -= bucket->value;
	return bucket;
}

static void aim(struct target *target, uint64_t calls_inside)
{
	/* So few calls make no more buckets at full precision. */
	bool is_sparse = calls_inside <= 1 << FINE_BITS && target->width_bits <= 32;
	target->bucket_bits = is_sparse ? 0 : MAX(target->width_bits, FINE_BITS) - FINE_BITS;
}

static void start_targets(struct percentile_search *search, uint32_t row,
			  const struct map_entry *buckets, size_t count)
{
	uint64_t calls = 0;
	for (size_t i = 0; i < count; i++)
		count_add(&calls, buckets[i].value);
	VEC_RESIZE(&search->targets, row * search->percentiles.count);
	VEC_FOR_EACH (share, &search->percentiles) {
		uint64_t rank = calls / PERCENTILE_SCALE * *share +
				(calls % PERCENTILE_SCALE * *share + PERCENTILE_SCALE - 1) /
					PERCENTILE_SCALE;
		const struct map_entry *bucket = find_rank(buckets, count, &rank);
		struct target target = coarse_range((uint32_t)bucket->key);
		target.rank = rank;
		aim(&target, bucket->value);
		VEC_PUSH(&search->targets, target);
	}
}

static void narrow_target(struct target *target, const struct map_entry *buckets, size_t count)
{
	const struct map_entry *bucket = find_rank(buckets, count, &target->rank);
	target->low += (uint64_t)(uint32_t)bucket->key << target->bucket_bits;
	target->width_bits = target->bucket_bits;
	aim(target, bucket->value);
}

static int compare_keys(const void *left, const void *right)
{
	return COMPARE(((const struct map_entry *)left)->key,
		       ((const struct map_entry *)right)->key);
}

bool percentile_search_continues(struct percentile_search *search)
{
	AUTO_VEC VEC(struct map_entry) buckets = { 0 };
	MAP_FOR_EACH (entry, &search->buckets)
		VEC_PUSH(&buckets, *entry);
	map_free(&search->buckets);
	VEC_SORT(&buckets, compare_keys);
	for (size_t first = 0, end = 0; first < buckets.count; first = end) {
		uint32_t owner = buckets.items[first].key >> 32;
		while (end < buckets.count && buckets.items[end].key >> 32 == owner)
			end++;
		if (search->observer.observe == observe_coarsely)
			start_targets(search, owner, buckets.items + first, end - first);
		else
			narrow_target(&search->targets.items[owner], buckets.items + first,
				      end - first);
	}
	search->observer.observe = observe_finely;
	VEC_FOR_EACH (target, &search->targets)
		if (target->width_bits)
			return buckets.count > 0;
	return false;
}

bool percentile_search_has_row(const struct percentile_search *search, uint32_t row)
{
	size_t index = row * search->percentiles.count;
	return index < search->targets.count && search->targets.items[index].rank;
}

uint64_t percentile_search_result(const struct percentile_search *search, uint32_t row,
				  size_t which)
{
	size_t index = row * search->percentiles.count + which;
	return index < search->targets.count ? search->targets.items[index].low : 0;
}
