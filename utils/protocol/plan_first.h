/*
 * The part of a plan that serves --mode=first. Such a thunk starts by testing its site's `is_done`,
 * and if that is set goes straight to the displaced instructions. Otherwise it goes to the entry
 * point PLAN_FIRST, which records the first call and later takes the site's jump out of the code.
 * A thunk whose jump can be taken out may instead count `credit` down, and skip the entry point
 * unless the result is negative. That counts calls more cheaply than the entry point can.
 */
#pragma once

#include <stdint.h>

/* In the area's data, after struct plan_data. */
struct plan_first_state {
	uint8_t is_done;
	uint8_t calls;
	uint16_t last_thread; /* a mark of the one that reported a call last */
	int16_t credit;
};

/*
 * In the area's code, ending the port's MACHINE_FIRST_SITE_GAP before the continuation. Offsets
 * count from its own start.
 */
struct plan_first_site {
	int32_t state_offset;
	int32_t code_offset;
	uint16_t size; /* 0 if the jump has to stay */
	uint16_t lone_form; /* where in `bytes` those start that serve a process with one thread */
	uint8_t bytes[8]; /* what replaces the jump */
};
