/*
 * Dormant hooks, for while tracing is off and the patches cannot come out.
 *
 * A window has to know the calls that are open when it starts, so a dormant hook cannot just
 * return. It defers its entry in the ring, with no clock read, and the exit takes that back: the
 * recorder sees nothing. Whatever is unusual goes to the live hook, which publishes the deferred
 * entries. So the recorder gets the thread's events less some whole calls, and the filter does the
 * rest.
 *
 * Only the recorder makes the hooks dormant. A guest wakes those of all processes, before it stamps
 * the signal or the call that may open a window. The recorder must not undo that before it has seen
 * either, so it goes by way of DORMANCY_NEAR and looks once more. The trampolines include this too.
 */
#pragma once

/* The state is 0 while the hooks are live, or has one of these. */
#define DORMANCY_BIT 0
#define DORMANCY_END_BIT 1
#define DORMANCY_ON (1 << DORMANCY_BIT) /* plus a multiple of DORMANCY_STEP, new each time */
#define DORMANCY_FOR_GOOD (1 << DORMANCY_END_BIT) /* no window can come, so hooks just return */
#define DORMANCY_NEAR 4 /* still live */
#define DORMANCY_STEP 8

/* Of the last deferred entry, from the ring's position. Its time is the state that it was made in.
 */
#define DORMANT_SIZE (2 * RING_CELL_SIZE)
#define DORMANT_STATE (0 - DORMANT_SIZE)
#define DORMANT_CODE (8 - DORMANT_SIZE)
#define DORMANT_SLOT (12 - DORMANT_SIZE)
#define DORMANT_SITE (16 - DORMANT_SIZE)

#ifndef __ASSEMBLER__
#include <stdatomic.h>
#include <stdint.h>

#define DORMANCY_FUNCTION_LIMIT 256

struct dormancy {
	_Alignas(64) _Atomic uint32_t state;
	uint32_t is_foreseen; /* so thunks lead to the hooks that look at the state */
	_Atomic uint64_t end_time; /* when it was last ended; 0 until then */
	_Atomic uint32_t signal_count; /* of handlers that have yet to log their signal */
	/*
	 * Those with triggers among the functions of -finstrument-functions, which have no thunks,
	 * by the low half of their ELF address. Past the limit, every such function counts as one.
	 */
	_Atomic uint32_t function_count;
	uint32_t functions[DORMANCY_FUNCTION_LIMIT];
};

static inline void dormancy_end(struct dormancy *dormancy, uint64_t now)
{
	for (uint32_t state = dormancy->state; state && !(state & DORMANCY_FOR_GOOD);) {
		if (state & DORMANCY_ON)
			atomic_compare_exchange_strong(&dormancy->end_time, &(uint64_t){ 0 }, now);
		if (atomic_compare_exchange_weak(&dormancy->state, &state, 0))
			return;
	}
}
#endif
