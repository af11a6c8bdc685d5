/*
 * A place stays with its slot from call to call, so only claiming one needs an atomic exchange.
 * Without that speed this could be kept_words.c.
 */
#include "libmcount/values/wanted_results.h"

#define SET_BITS 16
#define SET_SIZE 16

/* Only the thread that runs on the slot's stack writes the rest. */
static struct place {
	_Atomic uintptr_t slot;
	_Atomic uint32_t return_address; /* its low half */
	_Atomic uint16_t flags; /* 0 while no call waits */
	_Atomic uint16_t exit_ids[CAPTURE_CHAIN_LIMIT]; /* up to a 0 */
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
		if (!LOAD(place->flags))
			taken = place;
	}
	taken = taken ?: &set[turn++ % SET_SIZE];
	taken->slot = slot;
	STORE(taken->flags, 0);
	return taken;
}

static uint16_t flags_in(const struct place *place, uintptr_t return_address)
{
	return LOAD(place->return_address) == (uint32_t)return_address ? LOAD(place->flags) : 0;
}

bool wanted_result_add(uintptr_t slot, uintptr_t return_address, uint16_t flags, uint16_t exit_id)
{
	struct place *place = find(slot) ?: claim(slot);
	uint16_t earlier = flags_in(place, return_address);
	size_t at = 0;

	if (!earlier)
		STORE(place->exit_ids[0], 0);
	STORE(place->return_address, (uint32_t)return_address);
	STORE(place->flags, flags | earlier);
	if (!exit_id)
		return earlier;
	/* Where there are too many, the innermost call has its way. */
	for (; at < CAPTURE_CHAIN_LIMIT - 1 && LOAD(place->exit_ids[at]); at++) {
		if (LOAD(place->exit_ids[at]) == exit_id)
			return earlier;
	}
	STORE(place->exit_ids[at], exit_id);
	if (at + 1 < CAPTURE_CHAIN_LIMIT)
		STORE(place->exit_ids[at + 1], 0);
	return earlier;
}

bool wanted_result_take(uintptr_t slot, uintptr_t return_address, struct wanted_result *out)
{
	struct place *place = find(slot);
	uint16_t count = 0;

	out->flags = place ? flags_in(place, return_address) : 0;
	if (!out->flags)
		return false;
	while (count < CAPTURE_CHAIN_LIMIT && (out->exit_ids[count] = LOAD(place->exit_ids[count])))
		count++;
	out->exit_count = count;
	STORE(place->flags, 0);
	return true;
}
