/*
 * Stands in front of libc's locks, for the program and all its libraries. Only the build of
 * libmcount that --locks preloads has these, so no other recording pays for them.
 *
 * Taking a lock first tries it, and only a failure begins a wait. What is read inside a lock is in
 * glibc's public headers, or else fixed because processes with different libcs share it.
 */
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "libmcount/locks/waiters.h"
#include "libmcount/lookup.h"

#define INLINE static inline __attribute__((always_inline))
/* In another libc every field reads as 0, which says nothing. */
#define PEEK(field) (LIKELY(lookup_has_glibc()) ? __atomic_load_n(&(field), __ATOMIC_RELAXED) : 0)

enum { MUTEX_IS_ROBUST = 16, MUTEX_INHERITS_PRIORITY = 32, MUTEX_IS_SHARED = 128 };
#define MUTEX_IS_CONTENDED 2
/* Where a semaphore keeps its futex's flag, which is 0 if that is private. */
#define SEMAPHORE_SHARING_WORD (sizeof(long) / sizeof(int))

/* Every argument is a word, and none has more than four. */
typedef int libc_function(void *, void *, void *, void *);

enum result_style { GIVES_ERROR, SETS_ERRNO, GIVES_C11_STATUS };

struct call {
	libc_function *function;
	void *object, *second, *third, *fourth;
	void *caller;
	enum result_style style;
};

#define LIBC(name) \
	({ \
		static void *next; \
		(libc_function *)(__atomic_load_n(&next, __ATOMIC_RELAXED) ?: \
					  lookup_next(&next, #name)); \
	})

INLINE int make(struct call call)
{
	return call.function(call.object, call.second, call.third, call.fourth);
}

INLINE bool succeeds(libc_function *attempt, void *object)
{
	return attempt && !attempt(object, NULL, NULL, NULL);
}

INLINE int wait_in(struct call call, struct ring_lock wait)
{
	wait.object = (uintptr_t)call.object;
	wait.caller = machine_code_address((uintptr_t)call.caller);
	waiters_arrive(&wait);
	int result = make(call);

	waiters_leave(&wait, !result || call.style == GIVES_ERROR ? result :
			     call.style == SETS_ERRNO		  ? errno :
			     result == thrd_timedout		  ? ETIMEDOUT :
								    EINVAL);
	return result;
}

/* The lock may be freed as soon as it is released, so nothing reads it after that. */
INLINE int release(struct call call, enum lock_kind kind, unsigned flags, bool has_waiters)
{
	const struct waiters *waiters = waiters_of((uintptr_t)call.object);
	uint32_t arrivals = waiters->arrivals;

	if (UNLIKELY(has_waiters || waiters->present))
		waiters_tell_release(call.object, call.caller, kind, flags);
	int result = make(call);

	if (UNLIKELY(waiters->arrivals != arrivals))
		waiters_tell_release(call.object, call.caller, kind, flags | LOCK_IS_LATE);
	return result;
}

INLINE uint16_t sharing_of(const pthread_mutex_t *mutex)
{
	return PEEK(mutex->__data.__kind) & MUTEX_IS_SHARED ? LOCK_IS_SHARED : 0;
}

INLINE int lock_mutex(struct call call, bool may_try)
{
	pthread_mutex_t *mutex = call.object;

	/* glibc's trylock leaves a robust mutex locked if it cannot be recovered. */
	if (UNLIKELY(PEEK(mutex->__data.__kind) & MUTEX_IS_ROBUST)) {
		if (!PEEK(mutex->__data.__lock))
			return make(call);
	} else if (LIKELY(may_try && succeeds(LIBC(pthread_mutex_trylock), mutex))) {
		return 0;
	}
	return wait_in(call, (struct ring_lock){ .kind = LOCK_MUTEX,
						 .flags = sharing_of(mutex),
						 .number = PEEK(mutex->__data.__owner) });
}

/* This shows those too that wake from a condition variable, and wait inside libc. */
INLINE bool has_sleepers(const pthread_mutex_t *mutex)
{
	int word = PEEK(mutex->__data.__lock);

	return PEEK(mutex->__data.__kind) & (MUTEX_IS_ROBUST | MUTEX_INHERITS_PRIORITY) ?
		       word < 0 :
		       word & MUTEX_IS_CONTENDED;
}

INLINE int unlock_mutex(struct call call)
{
	const pthread_mutex_t *mutex = call.object;

	if (UNLIKELY(PEEK(mutex->__data.__count) > 1))
		return make(call);
	return release(call, LOCK_MUTEX, 0, has_sleepers(mutex));
}

INLINE int lock_rwlock(struct call call, enum lock_kind side, libc_function *attempt)
{
	const pthread_rwlock_t *lock = call.object;

	if (LIKELY(succeeds(attempt, call.object)))
		return 0;
	return wait_in(
		call, (struct ring_lock){ .kind = (uint8_t)side,
					  .flags = PEEK(lock->__data.__shared) ? LOCK_IS_SHARED : 0,
					  .number = PEEK(lock->__data.__cur_writer) });
}

INLINE int lock_to_read(struct call call, bool may_try)
{
	return lock_rwlock(call, LOCK_READ, may_try ? LIBC(pthread_rwlock_tryrdlock) : NULL);
}

INLINE int lock_to_write(struct call call, bool may_try)
{
	return lock_rwlock(call, LOCK_WRITE, may_try ? LIBC(pthread_rwlock_trywrlock) : NULL);
}

INLINE int unlock_rwlock(struct call call)
{
	const pthread_rwlock_t *lock = call.object;
	bool is_reader = lookup_has_glibc() && !PEEK(lock->__data.__cur_writer);

	return release(call, is_reader ? LOCK_READ : LOCK_WRITE, 0, false);
}

INLINE int await_condition(struct call call)
{
	const pthread_mutex_t *mutex = call.second;

	if (has_sleepers(mutex) || waiters_of((uintptr_t)mutex)->present)
		waiters_tell_release(mutex, call.caller, LOCK_MUTEX, 0);
	return wait_in(call, (struct ring_lock){ .kind = LOCK_CONDITION,
						 .flags = sharing_of(mutex),
						 .mutex = (uintptr_t)mutex });
}

/* One that goes ahead of a waiter is told too, or its post would seem to have woken that. */
INLINE int await_semaphore(struct call call, bool may_try)
{
	if (may_try && !waiters_of((uintptr_t)call.object)->present) {
		int saved = errno;

		LIBC(pthread_testcancel)(NULL, NULL, NULL, NULL);
		if (succeeds(LIBC(sem_trywait), call.object))
			return 0;
		errno = saved;
	}
	bool is_shared = PEEK(((const int *)call.object)[SEMAPHORE_SHARING_WORD]);

	return wait_in(call, (struct ring_lock){ .kind = LOCK_SEMAPHORE,
						 .flags = is_shared ? LOCK_IS_SHARED : 0 });
}

/* The kernel numbers a thread's CPU clock by its id. One that has ended has none, or 0. */
INLINE int join(struct call call)
{
	clockid_t clock;

	if (!call.object || LIBC(pthread_getcpuclockid)(call.object, &clock, NULL, NULL) ||
	    !~(clock >> 3))
		return make(call);
	return wait_in(call, (struct ring_lock){ .kind = LOCK_THREAD, .number = ~(clock >> 3) });
}

/* libc refuses a bad clock or time even where the lock is free, which a try would not. */
INLINE bool is_deadline(void *clock, const char *time, size_t seconds_size)
{
	clockid_t id = (clockid_t)(uintptr_t)clock;

	return (id == CLOCK_REALTIME || id == CLOCK_MONOTONIC) && time &&
	       *(const unsigned long *)(time + seconds_size) < NS_PER_S;
}

#define WRAP(name, result_style, expression) \
	EXPORT libc_function wrapped_##name __asm__(#name); \
	int wrapped_##name(void *object, void *second, void *third, void *fourth) \
	{ \
		const struct call call = { LIBC(name),	object, second, \
					   third,	fourth, __builtin_return_address(0), \
					   result_style }; \
		return expression; \
	}

WRAP(pthread_mutex_lock, GIVES_ERROR, lock_mutex(call, true))
WRAP(pthread_mutex_unlock, GIVES_ERROR, unlock_mutex(call))
WRAP(pthread_rwlock_rdlock, GIVES_ERROR, lock_to_read(call, true))
WRAP(pthread_rwlock_wrlock, GIVES_ERROR, lock_to_write(call, true))
WRAP(pthread_rwlock_unlock, GIVES_ERROR, unlock_rwlock(call))
WRAP(pthread_cond_wait, GIVES_ERROR, await_condition(call))
WRAP(pthread_cond_signal, GIVES_ERROR, release(call, LOCK_CONDITION, 0, false))
WRAP(pthread_cond_broadcast, GIVES_ERROR, release(call, LOCK_CONDITION, LOCK_IS_BROADCAST, false))
/* x86-64 has two versions of a condition variable, and the wrappers above lead to the newer. */
WRAP(pthread_cond_init, GIVES_ERROR, make(call))
WRAP(pthread_cond_destroy, GIVES_ERROR, make(call))
WRAP(pthread_join, GIVES_ERROR, join(call))
WRAP(sem_wait, SETS_ERRNO, await_semaphore(call, true))
WRAP(sem_post, SETS_ERRNO, release(call, LOCK_SEMAPHORE, 0, false))
WRAP(mtx_lock, GIVES_C11_STATUS, lock_mutex(call, true))
WRAP(mtx_unlock, GIVES_C11_STATUS, unlock_mutex(call))
WRAP(cnd_wait, GIVES_C11_STATUS, await_condition(call))
WRAP(cnd_signal, GIVES_C11_STATUS, release(call, LOCK_CONDITION, 0, false))
WRAP(cnd_broadcast, GIVES_C11_STATUS, release(call, LOCK_CONDITION, LOCK_IS_BROADCAST, false))
WRAP(thrd_join, GIVES_C11_STATUS, join(call))

#define BY_TIME(seconds) is_deadline((void *)CLOCK_REALTIME, second, sizeof(seconds))
#define BY_CLOCK(seconds) is_deadline(second, third, sizeof(seconds))

#define WRAP_TIMED_FUNCTIONS(WRAP_AS, seconds) \
	WRAP_AS(pthread_mutex_timedlock, GIVES_ERROR, lock_mutex(call, BY_TIME(seconds))) \
	WRAP_AS(pthread_mutex_clocklock, GIVES_ERROR, lock_mutex(call, BY_CLOCK(seconds))) \
	WRAP_AS(pthread_rwlock_timedrdlock, GIVES_ERROR, lock_to_read(call, BY_TIME(seconds))) \
	WRAP_AS(pthread_rwlock_clockrdlock, GIVES_ERROR, lock_to_read(call, BY_CLOCK(seconds))) \
	WRAP_AS(pthread_rwlock_timedwrlock, GIVES_ERROR, lock_to_write(call, BY_TIME(seconds))) \
	WRAP_AS(pthread_rwlock_clockwrlock, GIVES_ERROR, lock_to_write(call, BY_CLOCK(seconds))) \
	WRAP_AS(pthread_cond_timedwait, GIVES_ERROR, await_condition(call)) \
	WRAP_AS(pthread_cond_clockwait, GIVES_ERROR, await_condition(call)) \
	WRAP_AS(pthread_timedjoin_np, GIVES_ERROR, join(call)) \
	WRAP_AS(pthread_clockjoin_np, GIVES_ERROR, join(call)) \
	WRAP_AS(sem_timedwait, SETS_ERRNO, await_semaphore(call, BY_TIME(seconds))) \
	WRAP_AS(sem_clockwait, SETS_ERRNO, await_semaphore(call, BY_CLOCK(seconds))) \
	WRAP_AS(mtx_timedlock, GIVES_C11_STATUS, lock_mutex(call, BY_TIME(seconds))) \
	WRAP_AS(cnd_timedwait, GIVES_C11_STATUS, await_condition(call))

WRAP_TIMED_FUNCTIONS(WRAP, long)

#if __SIZEOF_LONG__ == 4
#define WRAP_TIME64(name, result_style, expression) WRAP(__##name##64, result_style, expression)
WRAP_TIMED_FUNCTIONS(WRAP_TIME64, int64_t)
#endif
