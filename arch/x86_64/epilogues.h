/*
 * Most exits' windows hold one of a few hundred ways to take a frame down. Those share their
 * thunks, which then stay in the caches however large the program is.
 */
#pragma once

#include "arch/x86_64/skim.h"
#include "arch/x86_64/thunk_frames.h"

/* Whether the window does nothing but set the result's register, drop the frame and return. */
bool x86_is_plain_epilogue(struct x86_skimmer *skimmer, const struct window *window);
/* Its instructions keep their distances from its start. */
void x86_emit_epilogue(struct thunk_frames *frames, struct x86_skimmer *skimmer,
		       const struct window *window, enum plan_entry_point entry_point);
