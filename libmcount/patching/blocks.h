/* The guest's share of --mode=blocks: see utils/protocol/plan_blocks.h. */
#pragma once

#include "libmcount/patching/modules.h"
#include "utils/protocol/plan_blocks.h"

/*
 * Maps the lanes in front of the area's code, which lies at `code_offset` in the plan's file. Gives
 * 0 or a negated errno.
 */
long blocks_map_counters(struct module *module, int plan_file, uint64_t code_offset);
/* Makes all counting atomic for good, before something that the owner's check would not survive. */
void blocks_share_counters(void);

/* Where to go on. */
struct blocks_way {
	uintptr_t address;
	uintptr_t landing; /* the same by way of its landing, if it has one; else 0 */
};

/* The entry point PLAN_FOLLOW: counts an indirect branch. */
struct blocks_way blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target);

/* That of the copy which holds the address, or NULL. */
const struct plan_blocks *blocks_plan_at(uintptr_t address);
