#include "libmcount/kept_words.h"

#define SET_BITS 14
#define SET_SIZE KEPT_OUTPUT_LIMIT
#define BEING_WRITTEN 1

/* Only the call at a slot stores that slot, so finding it still there vouches for the rest. */
static struct kept_word {
	_Atomic uintptr_t slot;
	_Atomic uintptr_t word;
	_Atomic uint32_t id; /* 0 for a result's address */
	_Atomic uint32_t target;
} sets[1 << SET_BITS][SET_SIZE];

union packed_target {
	struct capture_target target;
	uint32_t bits;
};

static struct kept_word *set_of(uintptr_t slot)
{
	return sets[(uint32_t)slot * HASH_MULTIPLIER >> (32 - SET_BITS)];
}

static struct kept_word *find(struct kept_word *set, uintptr_t slot, uint32_t id, uint32_t target)
{
	for (struct kept_word *kept = set; kept < set + SET_SIZE; kept++) {
		if (kept->slot == slot && (!slot || (kept->id == id && kept->target == target)))
			return kept;
	}
	return NULL;
}

/* A call that was left by an exception never takes its own, so a full set gives one up. */
static void keep(uintptr_t slot, uint32_t id, uint32_t target, uintptr_t word)
{
	static _Atomic uint32_t turn;
	struct kept_word *set = set_of(slot);

	for (int attempt = 0; attempt < SET_SIZE; attempt++) {
		uintptr_t holder = slot;
		struct kept_word *kept = find(set, holder, id, target);

		if (!kept)
			kept = find(set, holder = 0, id, target);
		if (!kept) {
			kept = &set[turn++ % SET_SIZE];
			holder = kept->slot;
		}
		if (holder != BEING_WRITTEN &&
		    atomic_compare_exchange_strong(&kept->slot, &holder, BEING_WRITTEN)) {
			atomic_store_explicit(&kept->word, word, memory_order_release);
			atomic_store_explicit(&kept->id, id, memory_order_release);
			atomic_store_explicit(&kept->target, target, memory_order_release);
			kept->slot = slot;
			return;
		}
	}
}

/* False if another call has taken its place, so that what was read from it is not this call's. */
static bool release(struct kept_word *kept, uintptr_t slot)
{
	return atomic_compare_exchange_strong(&kept->slot, &slot, 0);
}

void result_address_keep(uintptr_t slot, uintptr_t address)
{
	keep(slot, 0, 0, address);
}

uintptr_t result_address_take(uintptr_t slot)
{
	struct kept_word *kept = find(set_of(slot), slot, 0, 0);
	uintptr_t address = kept ? kept->word : 0;

	return kept && release(kept, slot) ? address : 0;
}

void output_keep(uintptr_t slot, struct kept_output output)
{
	keep(slot, output.id, (union packed_target){ output.target }.bits, output.word);
}

size_t outputs_take(uintptr_t slot, struct kept_output outputs[KEPT_OUTPUT_LIMIT])
{
	struct kept_word *set = set_of(slot);
	size_t count = 0;

	for (struct kept_word *kept = set; kept < set + SET_SIZE; kept++) {
		if (kept->slot != slot || !kept->id)
			continue;
		outputs[count] = (struct kept_output){
			kept->id, (union packed_target){ .bits = kept->target }.target, kept->word
		};
		count += release(kept, slot);
	}
	return count;
}
