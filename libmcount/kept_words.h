/*
 * Words that only a call's entry sees, kept for its exit. A call is known by its slot, so it may
 * end in another thread or never. A word is lost if so many were kept since that it was pushed out.
 */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/capture.h"

/* Where a result in memory goes, on ports whose functions do not return that address. */
void result_address_keep(uintptr_t slot, uintptr_t address);
/* 0 if it was lost. */
uintptr_t result_address_take(uintptr_t slot);

/* An argument that is followed at the exit. */
struct kept_output {
	uint32_t id; /* of its request, since the calls of a chain of tail calls share a slot */
	struct capture_target target;
	uintptr_t word;
};

#define KEPT_OUTPUT_LIMIT 8

void output_keep(uintptr_t slot, struct kept_output output);
/* Gives how many there are. Some may be from earlier calls that never returned. */
size_t outputs_take(uintptr_t slot, struct kept_output outputs[KEPT_OUTPUT_LIMIT]);
