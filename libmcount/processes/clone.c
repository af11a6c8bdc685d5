#include "libmcount/processes/clone.h"

#include <sched.h>
#include <stdarg.h>

#include "libmcount/generations.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/blocks.h"
#include "libmcount/process.h"
#include "libmcount/processes/clone_children.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/thread.h"

_Atomic bool clone_has_foreign_threads;

void clone_expect_foreign_threads(void)
{
	signal_masks_stop_following();
	clone_has_foreign_threads = true;
}

/* NULL if the child of a clone with these flags gets no place. */
static struct child *prepare_child(int flags)
{
	if ((flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK)) == CLONE_VM)
		blocks_share_counters();
	if ((flags & (CLONE_VM | CLONE_SETTLS)) != CLONE_VM || !thread_is_traced())
		return NULL;
	struct ring_owner identity = *thread_identity();
	int32_t tid = (int32_t)SYSCALL(gettid);
	const struct child *parent = clone_child_with_id(tid);
	struct child *child = clone_claim_child();

	if (!child) {
		recorder_count_loss(LOST_NO_RING);
		thread_discard_events();
		return NULL;
	}
	child->shared = &this_thread;
	child->owner_tid = parent ? parent->owner_tid : tid;
	child->process = generations.process;
	child->flags = flags;
	child->identity = identity;
	memset(&child->thread, 0, sizeof(child->thread));
	child->thread.identity = &child->identity;
	thread_share();
	signal_masks_distrust();
	return child;
}

void clone_foresee(int flags)
{
	struct child *child = prepare_child(flags);

	if (child)
		child->tid = AWAITED;
	if (flags & CLONE_SETTLS)
		clone_expect_foreign_threads();
}

static int run_child(void *place)
{
	struct child *child = place;

	process_begin_child(child);
	int status = child->function(child->argument);

	if (child->flags & CLONE_CHILD_CLEARTID)
		child->tid = 0;
	return status;
}

EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	va_list rest;

	/* As in libc, these are passed on whether or not the flags ask for them. */
	va_start(rest, argument);
	void *parent_tid = va_arg(rest, void *), *tls = va_arg(rest, void *);
	void *child_tid = va_arg(rest, void *);

	va_end(rest);
	/* A static program's own C library may start its threads this way. */
	if ((flags & CLONE_SETTLS) && !is_static_program())
		clone_expect_foreign_threads();
	struct child *child = function ? prepare_child(flags) : NULL;

	if (!child)
		return NEXT(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
	child->function = function;
	child->argument = argument;
	int result = NEXT(clone)(run_child, stack, flags, child, parent_tid, tls, child_tid);

	if (result < 0)
		child->tid = 0;
	return result;
}
