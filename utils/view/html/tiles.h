/*
 * A tile holds what the overview lacks of one thread in a range of time: the calls that are shorter
 * than any it kept. A file carries tiles as far as it has room, and a server cuts them on demand.
 */
#pragma once

#include "utils/view/html/overview.h"

struct tile_range {
	uint64_t from_ns, to_ns; /* it has the calls that touch [from_ns, to_ns) */
};

typedef VEC(struct tile_range) tile_range_vec;

struct tile {
	struct tile_range range;
	uint64_t calls;
	byte_vec stream; /* see call_stretch_pack(); the consumer frees it */
};

/* Embed it in the consumer's own state. */
struct tile_consumer {
	/* False if it wants no more. */
	bool (*take)(struct tile_consumer *consumer, struct tile tile);
};

#define EVERY_CALL (UINT64_MAX / 4)

/*
 * Gives a tile for each range in turn, with the longest calls that fit `room`. The ranges are in
 * order and apart.
 */
struct error *tiles_cut(const struct overview *overview, uint32_t task,
			const tile_range_vec *ranges, uint64_t room,
			struct tile_consumer *consumer);
