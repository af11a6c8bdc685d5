/* What a guest tells of locks under `record --locks`. The numbers are stored in traces as they are.
 */
#pragma once

#include <stdint.h>

enum lock_kind {
	LOCK_MUTEX,
	LOCK_READ, /* the two sides of an rwlock */
	LOCK_WRITE,
	LOCK_CONDITION,
	LOCK_SEMAPHORE,
	LOCK_THREAD, /* which is being joined */
	LOCK_FUTEX, /* used through syscall() */
	LOCK_UNKNOWN, /* in no note: any other sleep, whose waker the kernel has named */
	LOCK_KINDS,
};

enum lock_flag {
	LOCK_IS_SHARED = 1 << 0, /* between processes; only a wait says so */
	LOCK_IS_BROADCAST = 1 << 1,
	/* A waiter came during the release, so this is told after it, and maybe after the wait. */
	LOCK_IS_LATE = 1 << 2,
};

enum lock_step { LOCK_WAIT, LOCK_WAIT_END, LOCK_RELEASE, LOCK_STEPS };

/* The body of a RING_LOCK. */
struct ring_lock {
	uint64_t object;
	uint64_t caller; /* the return address */
	uint64_t mutex; /* that goes with a condition variable */
	int32_t number; /* for a wait the holder's thread id or 0, and for its end an errno or 0 */
	uint8_t step;
	uint8_t kind;
	uint16_t flags;
};
