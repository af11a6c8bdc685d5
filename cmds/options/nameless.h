/* Tells how to get names, where functions that have none do much of the work. */
#pragma once

#include <stdint.h>

struct work {
	uint64_t calls;
	uint64_t self_ns;
};

/* Zero it, add every function, then advise. */
struct nameless_share {
	struct work all, nameless, hottest;
	const char *module; /* of the hottest with no name; borrowed */
};

/* `module` is NULL for a function that has a name. */
void nameless_share_add(struct nameless_share *share, const char *module, struct work work);
/* These two say nothing the second time in a process. */
void nameless_share_advise(const struct nameless_share *share);
/* For a command that sums no work, and so goes by names_lacking_module(). Accepts NULL. */
void nameless_module_advise(const char *module);
