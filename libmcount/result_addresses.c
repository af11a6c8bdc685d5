#include "libmcount/result_addresses.h"

#define SET_BITS 14
#define SET_SIZE 8
#define BEING_WRITTEN 1

/* Only the call at a slot stores that slot, so finding it still there vouches for the address. */
static struct kept_address {
	_Atomic uintptr_t slot;
	_Atomic uintptr_t address;
} sets[1 << SET_BITS][SET_SIZE];

static struct kept_address *set_of(uintptr_t slot)
{
	return sets[(uint32_t)slot * BUCKET_MULTIPLIER >> (32 - SET_BITS)];
}

static struct kept_address *find(struct kept_address *set, uintptr_t slot)
{
	for (struct kept_address *kept = set; kept < set + SET_SIZE; kept++) {
		if (kept->slot == slot)
			return kept;
	}
	return NULL;
}

/* A call that was left by an exception never takes its own, so a full set gives one up. */
void result_address_keep(uintptr_t slot, uintptr_t address)
{
	static _Atomic uint32_t turn;
	struct kept_address *set = set_of(slot);

	for (int attempt = 0; attempt < SET_SIZE; attempt++) {
		uintptr_t holder = slot;
		struct kept_address *kept = find(set, holder);

		if (!kept)
			kept = find(set, holder = 0);
		if (!kept) {
			kept = &set[turn++ % SET_SIZE];
			holder = kept->slot;
		}
		if (holder != BEING_WRITTEN &&
		    atomic_compare_exchange_strong(&kept->slot, &holder, BEING_WRITTEN)) {
			kept->address = address;
			kept->slot = slot;
			return;
		}
	}
}

uintptr_t result_address_take(uintptr_t slot)
{
	struct kept_address *kept = find(set_of(slot), slot);
	uintptr_t address = kept ? kept->address : 0;

	return kept && atomic_compare_exchange_strong(&kept->slot, &slot, 0) ? address : 0;
}
