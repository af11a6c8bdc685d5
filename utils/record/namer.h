/* Turns the guests' module handles and addresses into the catalog's modules, functions and arcs. */
#pragma once

#include "utils/record/broker.h"

struct named_link {
	struct ring_link key; /* with no number */
	uint32_t arc;
};

/* Set the first two fields, and zero the rest. */
struct namer {
	struct broker *broker; /* with none, every module is unknown */
	struct catalog *catalog;
	struct map modules; /* handle -> index */
	VEC(struct named_link) links; /* in the order first seen */
	struct map link_places; /* the hash of a key -> its index there */
	u32_vec capture_ids; /* by function, from its last call */
	VEC(const struct capture *) captures; /* by id; spares the broker's lock */
	struct map symbols; /* handle -> struct module_symbols */
};

void namer_free(struct namer *namer);
/* NO_INDEX for a handle that was never given out. */
uint32_t namer_module(struct namer *namer, uint32_t handle, bool is_executable);
/* Each process keeps a `next_place` of its own, which starts at 0. */
uint32_t namer_arc(struct namer *namer, const struct ring_link *link, size_t *next_place);
/* These give NULL for what is not known. */
const char *namer_symbol(struct namer *namer, uint32_t handle, uint64_t address);
const struct capture *namer_fetch_capture(struct namer *namer, uint32_t id);

static inline const struct capture *namer_capture(struct namer *namer, uint32_t id)
{
	return (id < namer->captures.count ? namer->captures.items[id] : NULL) ?:
		       namer_fetch_capture(namer, id);
}
