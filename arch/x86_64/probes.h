/* The code by which a thunk calls libmcount. arch/x86_64/guest/hooks.S has the other side. */
#pragma once

#include "arch/x86_64/sites.h"
#include "arch/x86_64/thunk_frames.h"

/* The jump that leads to a site's thunk. */
struct x86_springboard {
	uint64_t address;
	size_t size; /* what --mode=first may store there to take it out; or 0 */
};

/* They come first in the code. */
void x86_emit_shims(struct thunk_frames *frames);
/*
 * For the site with that index. `original` and `depth` are as for x86_frames_follow(). Gives the
 * continuation.
 */
uint32_t x86_emit_entry_probe(struct thunk_frames *frames, const struct site *site, size_t index,
			      struct x86_springboard springboard, uint64_t original, int32_t depth);
/* Stands for the return. */
void x86_emit_return_probe(struct thunk_frames *frames, const struct exit_site *exit);
/* Comes before the jump, which is taken to be unconditional. */
void x86_emit_departure_probe(struct thunk_frames *frames, const struct x86_instruction *jump);
