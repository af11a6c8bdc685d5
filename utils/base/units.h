/* Durations and sizes, as people type and read them. */
#pragma once

#include <stdint.h>
#include <sys/time.h>

#include "utils/base/error.h"

/* "1.5ms": ns, us, ms, s, m or h, or nsec, usec, msec, sec or min. A bare number is nanoseconds. */
struct error *parse_duration(const char *text, uint64_t *ns);
/* "64M": K, M, G or T in either case, perhaps with B or iB, all powers of 1024. */
struct error *parse_size(const char *text, uint64_t *bytes);
/* A whole number that is not negative. */
struct error *parse_count(const char *text, uint64_t *count);

struct unit_text {
	char text[32];
};

/* "1.5 MiB", "12 bytes" */
struct unit_text size_text(uint64_t bytes);
/* "1,234,567" */
struct unit_text count_text(uint64_t count);

uint64_t monotonic_ns(void);

static inline uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}
