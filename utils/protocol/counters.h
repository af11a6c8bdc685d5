/*
 * Throttling. Behind its ring a thread has a table of counters, which the recorder fills with the
 * keys of the calls that are not worth timing. The trampolines include this too.
 *
 * A call whose key is there is counted, and its entry is *deferred*: written to the ring with no
 * time, but not published. If its exit comes next, the entry is taken back. Any other event
 * publishes it, so the recorder knows every caller of a timed call, and takes it off the count.
 *
 * A counter that the thread inherits is *asleep*, since the order of first calls has to be known.
 * Its first call wakes it, and either is timed or leaves its time at the same index behind the
 * table.
 */
#pragma once

#include "utils/protocol/ring.h"

#define COUNTERS_SIZE 0x200000
#define COUNTER_SIZE 16
#define COUNTERS_SPAN (COUNTERS_SIZE + COUNTERS_SIZE / 2) /* with those times */
#define COUNTER_ASLEEP 1 /* the bit of its key that is flipped meanwhile */
#define COUNTER_MULTIPLIER 0x9e3779b97f4a7c15
#define COUNTER_HOME_SHIFT 40 /* a key lies at its home or after it, before any free counter */
/* Added to the slot of a deferred entry that follows another at that slot. */
#define DEFERRED_TAIL_MARK 1

#ifndef __ASSEMBLER__
struct call_counter {
	_Atomic uint64_t key; /* 0 while it is free; a deferred entry has it for its time */
	_Atomic uint64_t count;
};

static inline uint64_t counter_salt(uint32_t unloads)
{
	return (uint64_t)unloads << 48;
}

/* `previous_site` is that of the deferred entry at the same slot, or 0. */
static inline uint64_t counter_key(uint64_t previous_site, struct ring_call call, uint32_t unloads)
{
	uint64_t sites = previous_site * COUNTER_MULTIPLIER + call.site;

	return (sites * COUNTER_MULTIPLIER + call.return_address + counter_salt(unloads)) *
	       COUNTER_MULTIPLIER;
}
#endif
