#pragma once

#include "libmcount/guest.h"

/*
 * Redis and Valkey end a crash report by cancelling their threads, and then testing every anonymous
 * mapping with patterns. No hook can run while its own data is overwritten, so in those programs
 * this takes the hooks out, and tells the recorder.
 *
 * Mappings that the test passes over would not help. It also overwrites libc's thread descriptor
 * and thread-local storage, where a hook finds its ring. And a hook writes to the rseq area there,
 * which the test would report as bad memory.
 */
void memory_test_make_way(void);

/* From then on nothing is patched, and the hooks that a compiler calls return at once. */
extern HIDDEN int32_t memory_test_is_near;
