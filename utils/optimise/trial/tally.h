/* What branch hardware would tell of a module, from a recording of its blocks. */
#pragma once

#include "utils/profile/profile.h"

struct tally {
	uint64_t bytes; /* of code, each counted as often as it ran */
	uint64_t pages; /* of 4 KiB, that hold a block which ran */
	uint64_t taken_branches; /* jumps and calls within the module */
	uint64_t calls;
	uint64_t uncounted_functions; /* that were called, but ran in place */
};

/* The profile must be sorted. Without blocks, it has only the calls. */
struct tally tally_module(const struct profile *profile, uint32_t module);
