/*
 * The waits of a trace that was recorded with --locks or -k, and who is to blame for each.
 *
 * Taking a free lock leaves no event, so a trace never says when a holder began to hold. But each
 * release that someone waits for does leave one, and those cut a wait into holds: the time up to a
 * release is its thread's. What follows the last is the time that the waiter took to run again.
 *
 * Times are nanoseconds. Nothing here changes once it is loaded.
 */
#pragma once

#include <errno.h>

#include "utils/explain/paths.h"
#include "utils/trace/lock_note.h"
#include "utils/trace/trace.h"

/* Where a thread was. */
struct lock_site {
	uint32_t path; /* its traced stack, in waits.paths */
	uint32_t caller; /* of libc's function, in waits.callers; "" unless it is untraced */
};

/* An unlock, a signal or a post. */
struct release {
	uint64_t time;
	uint64_t since; /* it began after this */
	uint32_t task;
	struct lock_site site;
	uint8_t kind;
	uint8_t flags;
	bool is_taken;
};

struct lock {
	uint64_t address; /* of a LOCK_THREAD or LOCK_UNKNOWN, the thread's id */
	uint32_t process; /* NO_INDEX if processes share it */
	enum lock_kind kind; /* LOCK_WRITE for an rwlock */
	char *name; /* "table_lock", "pool+40" or "0x5581f0"; safe for a terminal */
	char *thread_name; /* of a LOCK_UNKNOWN, since its waker need not be traced */
	VEC(struct release) releases; /* by time */
	bool is_shared;
};

/* wait.error, beside errno's values. */
enum { WAIT_NEVER_ENDED = -1, WAIT_WAS_LEFT = -2 };

struct wait {
	uint64_t start;
	uint64_t end;
	uint64_t ready_ns; /* of a LOCK_UNKNOWN: from its wake-up to its end */
	uint32_t task;
	uint32_t lock;
	uint32_t mutex; /* the lock that goes with a condition variable, else NO_INDEX */
	enum lock_kind kind;
	struct lock_site site;
	int32_t holder; /* the thread that had the lock at the start, or 0 if that is not known */
	int error; /* 0 if it got what it waited for */
	const struct release *waker; /* of a condition variable, semaphore or futex; may be NULL */
};

struct waits {
	const struct trace *trace;
	VEC(struct wait) all; /* by task, and then by start */
	VEC(struct lock) locks;
	struct paths paths;
	struct string_map callers; /* "symbol", "libx.so+0x4a0" or ""; safe for a terminal */
	struct map tasks_by_tid; /* the first with each */
	u32_vec next_with_tid; /* by task */
};

/* Whether it was recorded with --locks. */
bool trace_has_locks(const struct trace *trace);
/* Walks the whole trace, unless it has neither option. `names` demangles, and may be NULL. */
struct error *waits_load(struct trace *trace, struct names *names, struct waits **out);
void waits_free(struct waits *waits);
DEFINE_AUTO(waits_free, struct waits *)

static inline bool wait_has_succeeded(const struct wait *wait)
{
	return !wait->error || wait->error == EOWNERDEAD;
}

/* A part of a wait, and the thread that the waiter needed for it. */
struct hold {
	uint64_t from;
	uint64_t to;
	int32_t tid;
	uint32_t task; /* NO_INDEX if the thread has no events */
	uint32_t lock; /* the wait's, or after a signal its mutex */
	const struct release
		*release; /* NULL for a join or a LOCK_UNKNOWN, or if the thread never let go */
};

typedef VEC(struct hold) hold_vec;

/* Replaces `holds`, in order of time. There are none if no thread is known to be the cause. */
void waits_holds(const struct waits *waits, const struct wait *wait, hold_vec *holds);
