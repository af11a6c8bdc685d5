/* Turns the guests' module handles and addresses into the catalog's modules, functions and arcs. */
#pragma once

#include "utils/record/broker.h"

/* Set the first two fields, and zero the rest. */
struct namer {
	struct broker *broker; /* with none, every module is unknown */
	struct catalog *catalog;
	struct map modules; /* handle -> index */
};

void namer_free(struct namer *namer);
/* NO_INDEX for a handle that was never given out. */
uint32_t namer_module(struct namer *namer, uint32_t handle, bool is_executable);
uint32_t namer_arc(struct namer *namer, const struct ring_link *link);
