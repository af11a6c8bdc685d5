/*
 * A place stays with its slot from call to call, so only claiming one needs an atomic exchange.
 * Without that speed this could be kept_words.c.
 */
#include "libmcount/wanted_results.h"

#define SET_BITS 16
#define SET_SIZE 16
#define FIELD_BITS 16

/* Only the thread that runs on the slot's stack writes the rest. */
static struct place {
	_Atomic uintptr_t slot;
	_Atomic uint32_t return_address; /* its low half */
	_Atomic uint32_t wanted; /* flags and size; 0 while no call waits */
} sets[1 << SET_BITS][SET_SIZE];

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static struct place *set_of(uintptr_t slot)
{
	return sets[(uint32_t)slot * HASH_MULTIPLIER >> (32 - SET_BITS)];
}

/* Places are claimed in order and never given up, so a free one ends the search. */
static struct place *find(uintptr_t slot)
{
	struct place *set = set_of(slot);

	for (struct place *place = set; place < set + SET_SIZE && LOAD(place->slot); place++) {
		if (LOAD(place->slot) == slot)
			return place;
	}
	return NULL;
}

/* A free place, else an idle one, else any: a call that an exception left never gives up its own.
 */
static struct place *claim(uintptr_t slot)
{
	static _Atomic uint32_t turn;
	struct place *set = set_of(slot), *taken = NULL;

	for (struct place *place = set; place < set + SET_SIZE; place++) {
		if (!place->slot &&
		    atomic_compare_exchange_strong(&place->slot, &(uintptr_t){ 0 }, slot))
			return place;
		if (!LOAD(place->wanted))
			taken = place;
	}
	taken = taken ?: &set[turn++ % SET_SIZE];
	taken->slot = slot;
	STORE(taken->wanted, 0);
	return taken;
}

static struct wanted_result read_place(const struct place *place, uintptr_t return_address)
{
	uint32_t bits = place && LOAD(place->return_address) == (uint32_t)return_address ?
				LOAD(place->wanted) :
				0;

	return (struct wanted_result){ (uint16_t)bits, (uint16_t)(bits >> FIELD_BITS) };
}

bool wanted_result_add(uintptr_t slot, uintptr_t return_address, struct wanted_result wanted)
{
	struct place *place = find(slot) ?: claim(slot);
	struct wanted_result earlier = read_place(place, return_address);

	STORE(place->return_address, (uint32_t)return_address);
	STORE(place->wanted, (uint32_t)MAX(wanted.size, earlier.size) << FIELD_BITS | wanted.flags |
				     earlier.flags);
	return earlier.flags;
}

struct wanted_result wanted_result_take(uintptr_t slot, uintptr_t return_address)
{
	struct place *place = find(slot);
	struct wanted_result wanted = read_place(place, return_address);

	if (wanted.flags)
		STORE(place->wanted, 0);
	return wanted;
}
