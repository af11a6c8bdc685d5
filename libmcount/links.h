/*
 * Links: one per hook site and return address, found by hash. A link with a stub keeps the real
 * return address of every call that returns through that stub, in any thread. So the guest has no
 * shadow stack that longjmp, fibers or exceptions could put out of step. Links are never freed.
 */
#pragma once

#include "libmcount/guest.h"

struct link {
	_Alignas(LINK_SIZE)
		uintptr_t site; /* a thunk's continuation, or an address in the function */
	uintptr_t return_address;
	uint32_t next; /* the code of the next link in the bucket, or 0 */
	/*
	 * Guesses: the code of the link first entered after this one's entry, and after its exit.
	 * In a large program six in seven are right, and each of those saves a cache miss for a
	 * bucket. They are written once, so threads do not fight over them. Only x86-64 uses them.
	 */
	_Atomic uint32_t after_entry, after_exit;
	_Atomic uint16_t capture_flags, result_size; /* what to capture at the exit */
};

struct tables {
	/* Nonzero and new for each process. A thread whose own differs has no ring. */
	_Alignas(TABLES_BUCKETS) _Atomic uint32_t generation;
	uint32_t cycle_generation; /* the same if the clock is the cycle counter, else 0 */
	/* All ones, or 0 while guesses could lead to the links of a parent process. */
	_Atomic uint32_t guess_mask;
	_Atomic uint32_t unguessed_links; /* made while it was 0 */
	_Atomic int32_t fork_gate; /* see process.c; here so that even a raw fork clears it */
	_Alignas(TABLES_BUCKETS) _Atomic uint32_t buckets[1 << BUCKET_BITS];
	struct link links[LINK_COUNT];
};

extern HIDDEN struct tables tables;
/* Stub N lies at STUB_SIZE * N, and is returned to at STUB_RETURN_OFFSET from there. */
extern HIDDEN const char stubs[];

static inline bool is_stub(uintptr_t address)
{
	return machine_code_address(address) - (uintptr_t)stubs < (uintptr_t)STUB_COUNT * STUB_SIZE;
}

static inline struct link *link_of_stub(uintptr_t address)
{
	return &tables.links[(machine_code_address(address) - (uintptr_t)stubs) / STUB_SIZE];
}

/* The address itself, unless it is a stub's. */
uintptr_t real_return_address(uintptr_t address);

/*
 * The code of the link, which is made and sent to the recorder if it is new. It has no stub if
 * none is left, and is 0 if no link is. A signal handler may interrupt it.
 */
uint32_t link_get(uintptr_t site, uintptr_t return_address, enum link_kind kind);
/* Likewise, with a stub that calls capture_exit(); NULL if none of those is left. */
struct link *link_get_with_result(uintptr_t site, uintptr_t return_address);
/* Stops using the links with either address in a range that is no longer mapped. */
void links_retire(uintptr_t start, size_t size);

/* Maps the buckets now, or nearly each of the first links would add two page faults to a caller. */
void links_prepare(void);
/* Has the kernel empty the buckets and the generations in any child that gets its own memory. */
void links_wipe_at_fork(void);
/* The same by hand, where the kernel or an emulator has not. */
void links_wipe(void);
