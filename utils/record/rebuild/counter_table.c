#include "utils/record/rebuild/counter_table.h"

#include <sys/mman.h>

#include "utils/trace/catalog.h"

/* The table starts as a page, so that quiet threads take no memory. */
#define FIRST_TABLE_SIZE (4 * KIB)
#define GROWTH 8
#define LEAST_EMPTY_PART 4
#define SEARCH_LIMIT 32
/* An owner is 1 + an index into the calls, under some bits of that call's key. */
#define NUMBER_BITS 17
#define NUMBER_MASK ((1U << NUMBER_BITS) - 1)

_Static_assert(FIRST_TABLE_SIZE *GROWTH *GROWTH *GROWTH == COUNTERS_SIZE, "see TABLE_SIZES");
_Static_assert(COUNTER_LIMIT <= NUMBER_MASK, "see NUMBER_BITS");

static struct call_counter *counters_of(const struct counter_table *table)
{
	return (void *)((char *)table->ring + RING_SIZE);
}

static _Atomic uint64_t *waking_times_of(const struct counter_table *table)
{
	return (void *)((char *)table->ring + RING_SIZE + COUNTERS_SIZE);
}

static uint32_t tag_of(uint64_t key)
{
	return (uint32_t)(key >> 8) & ~NUMBER_MASK;
}

static size_t home_of(size_t size, uint64_t key)
{
	return ((size_t)(key >> COUNTER_HOME_SHIFT) & (size - 1)) / COUNTER_SIZE;
}

static struct counted_call *owner_of(const struct counter_table *table, size_t place)
{
	uint32_t number = table->owners.items[place] & NUMBER_MASK;

	return number ? &table->calls.items[number - 1] : NULL;
}

/* Where a search for the key ends: at the key, or at a free counter. NO_INDEX if it is long. */
static uint32_t search(const struct counter_table *table, size_t size, uint64_t key)
{
	size_t home = home_of(size, key);
	/* The last counter stays free, so that every search ends. */
	size_t end = MIN(home + SEARCH_LIMIT, COUNTERS_SIZE / COUNTER_SIZE - 1);

	for (size_t place = home; place < end; place++) {
		uint32_t owner = table->owners.items[place];

		if (!owner ||
		    ((owner & ~NUMBER_MASK) == tag_of(key) && owner_of(table, place)->key == key))
			return (uint32_t)place;
	}
	return NO_INDEX;
}

struct counted_call *counter_table_find(const struct counter_table *table, uint64_t key)
{
	for (size_t size = table->size; size >= FIRST_TABLE_SIZE; size /= GROWTH) {
		uint32_t place = search(table, size, key);
		struct counted_call *call = place == NO_INDEX ? NULL : owner_of(table, place);

		if (call || !table->has_stragglers)
			return call;
	}
	return NULL;
}

void counter_table_prefetch(const struct counter_table *table, uint64_t key)
{
	size_t home = home_of(table->size, key);

	__builtin_prefetch(&table->owners.items[home]);
	__builtin_prefetch(&counters_of(table)[home], 1);
}

static bool give_place(struct counter_table *table, struct counted_call *call)
{
	uint32_t place = search(table, table->size, call->key);

	if (place == NO_INDEX || table->owners.items[place])
		return place != NO_INDEX;
	call->places[call->place_count++] = place;
	table->owners.items[place] = tag_of(call->key) | (uint32_t)(call - table->calls.items + 1);
	atomic_store_explicit(&counters_of(table)[place].key,
			      call->is_asleep ? call->key ^ COUNTER_ASLEEP : call->key,
			      memory_order_release);
	return true;
}

/* Keys also stay where they were, since the thread may be about to count there. */
static void make_room_for_call(struct counter_table *table)
{
	size_t size = MAX(table->size, FIRST_TABLE_SIZE);

	while (size < COUNTERS_SIZE &&
	       (table->calls.count + 1) * COUNTER_SIZE * LEAST_EMPTY_PART > size)
		size *= GROWTH;
	if (size == table->size)
		return;
	table->size = size;
	VEC_RESIZE(&table->owners, size / COUNTER_SIZE + SEARCH_LIMIT);
	VEC_FOR_EACH (call, &table->calls)
		table->has_stragglers |= !give_place(table, call);
	/* In this order, or the thread might look among its cells. */
	table->ring->counter_base = RING_SIZE;
	table->ring->counter_mask = (uint32_t)(size - COUNTER_SIZE);
}

struct counted_call *counter_table_add(struct counter_table *table, struct counted_call call)
{
	if (table->calls.count == COUNTER_LIMIT)
		return NULL;
	make_room_for_call(table);
	VEC_PUSH(&table->calls, call);
	if (give_place(table, &VEC_LAST(&table->calls)))
		return &VEC_LAST(&table->calls);
	table->calls.count--;
	return NULL;
}

uint64_t counter_table_count(const struct counter_table *table, const struct counted_call *call)
{
	uint64_t count = 0;

	for (size_t i = 0; i < call->place_count; i++)
		count += counters_of(table)[call->places[i]].count;
	return count;
}

uint64_t counter_table_waking_time(const struct counter_table *table,
				   const struct counted_call *call)
{
	uint64_t time = 0;

	for (size_t i = 0; i < call->place_count && !time; i++)
		time = waking_times_of(table)[call->places[i]];
	return time;
}

void counter_table_empty(struct counter_table *table)
{
	VEC_FOR_EACH (call, &table->calls) {
		for (size_t i = 0; i < call->place_count; i++) {
			counters_of(table)[call->places[i]] = (struct call_counter){ 0 };
			table->owners.items[call->places[i]] = 0;
			if (call->is_inherited)
				waking_times_of(table)[call->places[i]] = 0;
		}
	}
	table->calls.count = 0;
	table->has_stragglers = false;
}

void counter_table_free(struct counter_table *table)
{
	if (table->size <= FIRST_TABLE_SIZE ||
	    madvise(counters_of(table), COUNTERS_SPAN, MADV_REMOVE))
		counter_table_empty(table);
	VEC_FREE(&table->calls);
	VEC_FREE(&table->owners);
}
