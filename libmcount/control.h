/* The control block (utils/protocol/control.h). */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/control.h"
#include "utils/protocol/gate.h"

extern HIDDEN struct control control;

/* `pc` points at where each stopped thread will go on. There are none but during an order. */
#define FOR_EACH_PLACE(pc) \
	for (uintptr_t * pc, place_index = 0; \
	     place_index < control.place_count && control.gate == GATE_SHUT && \
	     (pc = (uintptr_t *)(uintptr_t)control.places[place_index]); \
	     place_index++)
