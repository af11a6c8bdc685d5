#include "libmcount/values/kept_words.h"

#define SET_BITS 14
#define SET_SIZE 8
#define BEING_WRITTEN 1

/* Only the call at a slot stores that slot, so finding it still there vouches for the rest. */
static struct kept_word {
	_Atomic uintptr_t slot;
	_Atomic uintptr_t word;
	_Atomic uint32_t key;
} sets[1 << SET_BITS][SET_SIZE];

static struct kept_word *set_of(uintptr_t slot)
{
	return sets[(uint32_t)slot * HASH_MULTIPLIER >> (32 - SET_BITS)];
}

static struct kept_word *find(struct kept_word *set, uintptr_t slot, uint32_t key)
{
	for (struct kept_word *kept = set; kept < set + SET_SIZE; kept++) {
		if (kept->slot == slot && (!slot || kept->key == key))
			return kept;
	}
	return NULL;
}

/* A call that was left by an exception never takes its own, so a full set gives one up. */
void word_keep(uintptr_t slot, uint32_t key, uintptr_t word)
{
	static _Atomic uint32_t turn;
	struct kept_word *set = set_of(slot);

	for (int attempt = 0; attempt < SET_SIZE; attempt++) {
		uintptr_t holder = slot;
		struct kept_word *kept = find(set, holder, key);

		if (!kept)
			kept = find(set, holder = 0, key);
		if (!kept) {
			kept = &set[turn++ % SET_SIZE];
			holder = kept->slot;
		}
		if (holder != BEING_WRITTEN &&
		    atomic_compare_exchange_strong(&kept->slot, &holder, BEING_WRITTEN)) {
			atomic_store_explicit(&kept->word, word, memory_order_release);
			atomic_store_explicit(&kept->key, key, memory_order_release);
			kept->slot = slot;
			return;
		}
	}
}

bool word_find(uintptr_t slot, uint32_t key, uintptr_t *word)
{
	const struct kept_word *kept = find(set_of(slot), slot, key);

	if (kept)
		*word = kept->word;
	return kept && kept->slot == slot;
}

bool word_take(uintptr_t slot, uint32_t key, uintptr_t *word)
{
	struct kept_word *kept = find(set_of(slot), slot, key);

	if (!kept)
		return false;
	*word = kept->word;
	/* If another call has taken its place, what was read is not this call's. */
	return atomic_compare_exchange_strong(&kept->slot, &slot, 0);
}
