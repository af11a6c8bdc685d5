/* The guest's share of --mode=blocks: see utils/protocol/plan_blocks.h. */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/plan_blocks.h"

/* Maps a lane of counters in front of the area's code. Gives 0 or a negated errno. */
long blocks_map_counters(const struct plan_blocks *plan);

/* Where to go on. */
struct blocks_way {
	uintptr_t address;
	uintptr_t landing; /* the same by way of its landing, if it has one; else 0 */
};

/* The entry point PLAN_FOLLOW: counts an indirect branch. */
struct blocks_way blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target);

/* That of the copy which holds the address, or NULL. */
const struct plan_blocks *blocks_plan_at(uintptr_t address);
