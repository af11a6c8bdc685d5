/* The guest's share of --mode=blocks: see utils/base/plan_blocks.h. */
#pragma once

#include "libmcount/guest.h"
#include "utils/base/plan_blocks.h"

/* Maps a lane of counters in front of the area's code. Gives 0 or a negated errno. */
long blocks_map_counters(const struct plan_blocks *plan);

/* The entry point PLAN_FOLLOW: counts an indirect branch, and gives the address to go on at. */
uintptr_t blocks_follow(const struct plan_blocks *plan, uint32_t from, uintptr_t target);

/* Whether this process has run any copy. */
extern bool blocks_are_counted;

/* A thread that faulted in a copy. */
struct blocks_fault {
	const struct plan_blocks *plan; /* NULL if it faulted elsewhere */
	uintptr_t shown; /* the program counter that its handler got */
};

/*
 * Moves the program counter of a signal's context to the same instruction of the original, where
 * unwinders and handlers expect it. Before the thread goes on, it must be moved back.
 */
struct blocks_fault blocks_show_original(void *context);
void blocks_resume_copy(struct blocks_fault fault, void *context);
