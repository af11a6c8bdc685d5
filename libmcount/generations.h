/* What tells a thread, at the cost of one comparison, that it cannot just write to its ring. */
#pragma once

#include "libmcount/guest.h"

/* Pages of its own, which a fork wipes. */
struct generations {
	/*
	 * Negated, a number that rises for each process and with each change of its modules. Adding
	 * a thread's generation carries if that has caught up, and never if either is 0: a new
	 * thread's storage may be all zeroes.
	 */
	_Alignas(0x10000) _Atomic uint32_t current;
	_Atomic uint32_t cycles; /* the same if the clock is the cycle counter, else 0 */
	_Atomic uint32_t process; /* new for each process and each session, or 0 */
	/* These count threads, and are here so that even a raw fork clears them. */
	_Atomic int32_t fork_gate; /* see forks.c */
	_Atomic int32_t blocking_threads; /* that have a signal mask to restore */
	_Atomic int32_t changing_threads; /* that are changing code, or the table of modules */
};

extern HIDDEN struct generations generations;

/* Sends every thread through thread_begin() at its next event. */
void generations_advance(void);
/* Has the kernel wipe them in any child that gets its own memory. */
void generations_wipe_at_fork(void);
/* The same by hand, where the kernel or an emulator has not. */
void generations_wipe(void);
