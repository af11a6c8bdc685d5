/* Counts stop at their maximum instead of wrapping, which keeps merging associative. */
#pragma once

#include <stdint.h>

static inline void count_add(uint64_t *sum, uint64_t more)
{
	if (__builtin_add_overflow(*sum, more, sum))
		*sum = UINT64_MAX;
}

static inline uint64_t count_times(uint64_t count, uint64_t weight)
{
	uint64_t product;

	return __builtin_mul_overflow(count, weight, &product) ? UINT64_MAX : product;
}
