/* The guest's share of --mode=blocks: see utils/base/plan_blocks.h. */
#pragma once

#include "libmcount/guest.h"
#include "utils/base/plan_blocks.h"

/* Maps a lane of counters in front of the area's code. Gives 0 or a negated errno. */
long blocks_map_counters(const struct plan_blocks *plan);

/* The entry point PLAN_FOLLOW: counts an indirect branch, and gives the address to go on at. */
uintptr_t blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target);
