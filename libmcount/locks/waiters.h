/*
 * Tells the recorder of waits for locks, and of the releases that someone waits for. A lock that no
 * one waits for makes no event: a release only looks in a table of waiters, by the lock's address.
 * Two locks that share a place there cost a few needless events, which readers pass over.
 */
#pragma once

#include "libmcount/guest.h"
#include "utils/protocol/locks.h"

#define WAITER_PLACE_BITS 11

struct waiters {
	_Atomic uint32_t present; /* stays too high if one is cancelled */
	_Atomic uint32_t arrivals;
};

extern HIDDEN struct waiters *waiter_table;

static inline struct waiters *waiters_of(uintptr_t object)
{
	return &waiter_table[(uint32_t)(object >> 3) * HASH_MULTIPLIER >> (32 - WAITER_PLACE_BITS)];
}

/* Around the call that blocks. */
void waiters_arrive(const struct ring_lock *wait);
void waiters_leave(const struct ring_lock *wait, int error);

void waiters_tell_release(const void *object, const void *caller, enum lock_kind kind,
			  unsigned flags);
