/* Histogram buckets that widen with their values: 2^`bits` of them for each power of two. */
#pragma once

#include <stdint.h>

/* Below 2^(`bits` + 1), each value has its own. */
static inline unsigned log_bucket_of(uint64_t value, unsigned bits)
{
	unsigned shift = 63 - bits - (unsigned)__builtin_clzll(value | 1U << bits);

	return (shift << bits) + (unsigned)(value >> shift);
}

/* It has 2^this values. */
static inline unsigned log_bucket_width_bits(unsigned bucket, unsigned bits)
{
	return bucket >> bits ? (bucket >> bits) - 1 : 0;
}

static inline uint64_t log_bucket_start(unsigned bucket, unsigned bits)
{
	unsigned shift = log_bucket_width_bits(bucket, bits);

	return (uint64_t)(bucket - (shift << bits)) << shift;
}
