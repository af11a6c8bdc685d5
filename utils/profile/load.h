/* Loads the user's inputs, whatever their kind, into one sorted profile. */
#pragma once

#include "utils/profile/profile.h"

/* A recording in any mode, a uftrace.data directory, or another tool's profile file. */
struct profile_input {
	const char *path;
	uint64_t weight;
};

typedef VEC(struct profile_input) profile_input_vec;

struct profile_load_options {
	const char *symbol_directory; /* see symbol_directory.h; may be NULL */
	bool own_times; /* from the inputs that have them */
	bool is_quiet; /* about what traces lack */
	bool with_contexts; /* only a full trace can give them */
	struct string_map *gaps; /* if given, gains a description of whatever the inputs lack */
};

struct error *profile_load(const profile_input_vec *inputs,
			   const struct profile_load_options *options, struct profile **out);

enum input_times { HAS_NO_TIMES, HAS_MEASURED_TIMES, HAS_OWN_TIMES };

/* The best that it has. One that cannot be read has none. */
enum input_times profile_input_times(const char *path);
