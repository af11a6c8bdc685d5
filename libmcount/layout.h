/*
 * The places of the guest's private data that the trampolines use. Checked in links.c and thread.c.
 */
#pragma once

#include "utils/base/ring.h"

/* struct link. Its offset in `links` is also its code in a ring cell. */
#define LINK_SIZE RING_CODE_UNIT
#define LINK_SITE 0
#define LINK_RETURN_ADDRESS __SIZEOF_POINTER__
#define LINK_NEXT (2 * __SIZEOF_POINTER__)
#define LINK_AFTER_ENTRY (LINK_NEXT + 4)
#define LINK_AFTER_EXIT (LINK_NEXT + 8)
#define LINK_CAPTURE_FLAGS (LINK_NEXT + 12)
#define STUB_LINKS_SIZE (STUB_COUNT * LINK_SIZE)

/*
 * A link's bucket is the top BUCKET_BITS of (uint32_t)(return address + 8 * site) * the multiplier.
 */
#define BUCKET_BITS 17
#define BUCKET_MULTIPLIER 0x61c88647

/* struct tables: what a fork wipes, and then the links. */
#define TABLES_GENERATION 0
#define TABLES_CYCLE_GENERATION 4
#define TABLES_GUESS_MASK 8
#define TABLES_BUCKETS 0x10000
#define TABLES_LINKS (TABLES_BUCKETS + (4 << BUCKET_BITS))

/* struct thread */
#define THREAD_GENERATION 0
#define THREAD_RING __SIZEOF_POINTER__
#define THREAD_NEXT_GUESS (2 * __SIZEOF_POINTER__)

/* What a hook does about the return address. */
#define HOOK_HIJACK 0 /* replaces it with a stub */
#define HOOK_KEEP 1 /* makes sure that it is the real one */
#define HOOK_OBSERVE 2 /* only reads it, since the slot is a guess */
#define HOOK_PAIRED_ENTER 3
#define HOOK_PAIRED_EXIT 4

/*
 * The functions of libc that libmcount looks in on, and then jumps to with the arguments and the
 * return address as they were. Each has a case in forward.c.
 */
#define FORWARDED_FUNCTIONS(X) \
	X(dlopen) \
	X(dlmopen) \
	X(dlsym) \
	X(dlvsym) \
	X(longjmp) \
	X(_longjmp) \
	X(siglongjmp) \
	X(__longjmp_chk) \
	X(makecontext) \
	X(swapcontext) \
	X(setcontext) \
	X(vfork)
