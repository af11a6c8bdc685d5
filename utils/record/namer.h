/* Turns the guests' module handles and addresses into the catalog's modules, functions and arcs. */
#pragma once

#include "utils/record/broker.h"

/* Set the first two fields, and zero the rest. */
struct namer {
	struct broker *broker; /* with none, every module is unknown */
	struct catalog *catalog;
	struct map modules; /* handle -> index */
	struct map arcs; /* the two handles -> a map from the two addresses to the arc + 1 */
	struct map capture_ids; /* by function, from its last call */
	struct map symbols; /* handle -> struct module_symbols */
};

void namer_free(struct namer *namer);
/* NO_INDEX for a handle that was never given out. */
uint32_t namer_module(struct namer *namer, uint32_t handle, bool is_executable);
uint32_t namer_arc(struct namer *namer, const struct ring_link *link);
/* These two give NULL for what is not known. */
const struct capture *namer_capture(const struct namer *namer, uint32_t id);
const char *namer_symbol(struct namer *namer, uint32_t handle, uint64_t address);
