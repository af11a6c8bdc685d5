/* Arguments, results and counters (utils/protocol/capture.h), for the sites that were planned so.
 */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/capture.h"

struct captured_registers {
	uint8_t floats[CAPTURE_FLOAT_BYTES];
	uintptr_t words[8]; /* MACHINE_ARGUMENT_REGISTERS of them */
	uintptr_t result_address; /* at an entry, on a port that does not return it */
};

/* For a library that was preloaded, and so stands in front of libc. Values work without it. */
void capture_start(void);
/* The part of that which is for a process that has run without libmcount. */
void capture_find_errno(void);

/* The trampolines call these just before they record the event as usual. */
void capture_entry(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		   uintptr_t return_address);
void capture_exit(uintptr_t return_address, uintptr_t slot, struct captured_registers *registers);

HIDDEN void thunk_capture(void);
HIDDEN void thunk_capture_exit(void);
HIDDEN void thunk_capture_watched_exit(void);
