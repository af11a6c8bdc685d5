/* Arguments, results and counters (utils/protocol/capture.h), for the sites that were planned so.
 */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/capture.h"

struct captured_registers {
	uint8_t floats[CAPTURE_FLOAT_BYTES];
	union {
		uintptr_t words[PROBE_OPERAND_LIMIT]; /* of a call, MACHINE_ARGUMENT_REGISTERS */
		struct {
			uintptr_t most_registers[8];
			uintptr_t
				result_address; /* at an entry, on a port that does not return it */
		};
	};
};

/* For a library that was preloaded, and so stands in front of libc. Values work without it. */
void capture_start(void);
/* The part of that which is for a process that has run without libmcount. */
void capture_find_errno(void);

/* The trampolines call these just before they record the event as usual. */
void capture_entry(uintptr_t site, uintptr_t *slot, struct captured_registers *registers,
		   uintptr_t return_address);
void capture_exit(uintptr_t return_address, uintptr_t slot, struct captured_registers *registers);

/* `registers` are by their DWARF numbers. */
void capture_probe(uintptr_t site, const uintptr_t *registers);

HIDDEN void thunk_capture(void);
HIDDEN void thunk_capture_exit(void);
HIDDEN void thunk_capture_watched_exit(void);
HIDDEN void thunk_probe(void);
