/* Splits a function's self time among its instructions and lines, as its samples fell. */
#pragma once

#include "utils/profile/places.h"
#include "utils/profile/profile.h"

struct timed_address {
	uint64_t address;
	uint64_t ns;
};

typedef VEC(struct timed_address) timed_address_vec;

/*
 * Replaces `out`, by address. The times add up to the function's self time, unless it has no
 * sample. For a sorted profile with PROFILE_OWN_TIMES, as are the rest.
 */
void hot_addresses(const struct profile *profile, uint32_t function, timed_address_vec *out);
/* What the samples in its code stand for, unscaled. */
uint64_t hot_sampled_ns(const struct profile *profile, const struct function *function);

struct hot_instruction {
	uint64_t address;
	uint64_t ns;
	uint64_t count; /* how often it ran, with PROFILE_BLOCKS */
	uint32_t line; /* see place_outer_line() */
	char *text; /* safe for a terminal */
};

struct hot_line {
	uint64_t ns;
	uint64_t count; /* of the instruction that ran most */
	bool has_code;
	char *text; /* safe for a terminal */
};

struct hot_code {
	VEC(struct hot_instruction) instructions;
	VEC(struct hot_line) lines; /* none if the source cannot be read */
	uint32_t first_line;
	const char *source_path; /* NULL without DWARF; lasts as long as the finder */
};

/* Fails if the file that was traced is gone. */
struct error *hot_code_read(const struct profile *profile, struct place_finder *finder,
			    uint32_t function, struct hot_code *out);
void hot_code_free(struct hot_code *code);
