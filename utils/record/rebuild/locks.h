/* Turns a RING_LOCK into a note, with names for the lock and for the place that used it. */
#pragma once

#include "utils/record/rebuild/process.h"

/* Set the first field, and zero the rest. */
struct lock_names {
	const char *symbol_directory; /* --with-syms, or NULL */
	struct map modules; /* index in the catalog -> struct named_places */
};

void lock_names_free(struct lock_names *names);

struct lock_context {
	struct lock_names *names;
	struct namer *namer;
	const module_table *modules;
	struct call_stack *stack;
};

/* False if the message is malformed. */
bool locks_add_note(const struct lock_context *context, uint64_t time, const void *body,
		    size_t size);
