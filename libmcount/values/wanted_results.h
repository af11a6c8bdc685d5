/*
 * What is to be captured when a call ends. Its exit may lie in another function, after a tail call,
 * or come in another thread, so the entry leaves word under the call's slot and return address.
 */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/capture.h"

struct wanted_result {
	uint16_t flags; /* enum capture_flag */
	uint16_t exit_count;
	uint16_t exit_ids[CAPTURE_CHAIN_LIMIT];
};

/* Adds to what the earlier calls of a chain of tail calls want, and says whether there are any. */
bool wanted_result_add(uintptr_t slot, uintptr_t return_address, uint16_t flags, uint16_t exit_id);
bool wanted_result_take(uintptr_t slot, uintptr_t return_address, struct wanted_result *out);
