/* The wrapper of clone(): see clone_children.h. */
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

static int run_child(void *place)
{
	struct child *child = place;

	child->tid = (int32_t)SYSCALL(gettid);
	/* The kernel then frees the place, however the child ends, and at exec. */
	if (!(child->flags & CLONE_CHILD_CLEARTID))
		SYSCALL(set_tid_address, &child->tid);
	if (!(child->flags & CLONE_THREAD)) {
		child->identity.parent_pid = child->identity.pid;
		child->identity.pid = (int32_t)SYSCALL(getpid);
		child->identity.process = ++session->process_count;
		child->identity.is_forked = true;
		child->identity.foreign_namespace = process_foreign_namespace();
	}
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
	if ((flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK)) == CLONE_VM)
		blocks_share_counters();
	if (!function || (flags & (CLONE_VM | CLONE_SETTLS)) != CLONE_VM || !thread_is_traced())
		return NEXT(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
	struct child *child = clone_claim_child();

	if (!child) {
		recorder_count_loss(LOST_NO_RING);
		thread_discard_events();
		return NEXT(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
	}
	child->shared = &this_thread;
	child->process = generations.process;
	child->function = function;
	child->argument = argument;
	child->flags = flags;
	child->identity = *thread_identity();
	memset(&child->thread, 0, sizeof(child->thread));
	child->thread.identity = &child->identity;
	thread_share();
	signal_masks_distrust();
	int result = NEXT(clone)(run_child, stack, flags, child, parent_tid, tls, child_tid);

	if (result < 0)
		child->tid = 0;
	return result;
}
