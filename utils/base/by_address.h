/* Sorting and searching of VECs whose items start with a 64-bit address. */
#pragma once

#include "utils/base/vec.h"

void sort_by_address(void *items, size_t count, size_t item_size);
size_t count_up_to_address(const void *items, size_t count, size_t item_size, uint64_t address);

/* Stable, and several times faster than qsort() on the symbols of a large program. */
#define SORT_BY_ADDRESS(vec) sort_by_address((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec))

/* How many items lie at or before `address`, which is the index of the first one after it. */
#define COUNT_UP_TO(vec, address) \
	count_up_to_address((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), address)

/* The index of the first item at or after `address`. */
#define COUNT_BELOW(vec, address) ((address) ? COUNT_UP_TO(vec, (address)-1) : 0)

/* The last item at or before `address`, or NULL. */
#define LAST_UP_TO(vec, address) \
	({ \
		size_t count_up_to = COUNT_UP_TO(vec, address); \
		count_up_to ? &(vec)->items[count_up_to - 1] : NULL; \
	})
