#include "libmcount/clone.h"

#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "libmcount/generations.h"
#include "libmcount/lookup.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"

#define STARTING (-1)

struct child {
	_Atomic int32_t tid; /* 0 while the place is free */
	uint32_t process; /* a fork copies the list, but not the children */
	const struct thread *shared;
	int (*function)(void *);
	void *argument;
	int flags;
	struct ring_owner identity;
	struct thread thread;
	struct child *next;
};

/* Places are used again but never unmapped, so the list needs no lock. */
static _Atomic(struct child *) children;

static bool is_sharing(const struct child *child)
{
	return child->tid && child->shared == &this_thread && child->process == generations.process;
}

struct thread *clone_find_child(void)
{
	int32_t tid = (int32_t)SYSCALL(gettid);

	for (struct child *child = children; child && tid > 0; child = child->next) {
		if (child->tid == tid && is_sharing(child))
			return &child->thread;
	}
	return NULL;
}

bool clone_has_children(void)
{
	for (const struct child *child = children; child; child = child->next) {
		if (is_sharing(child))
			return true;
	}
	return false;
}

static struct child *claim_place(void)
{
	for (struct child *child = children; child; child = child->next) {
		if (atomic_compare_exchange_strong(&child->tid, &(int32_t){ 0 }, STARTING))
			return child;
	}
	long place = map_memory(0, sizeof(struct child), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (syscall_failed(place))
		return NULL;
	struct child *child = (struct child *)place;

	child->tid = STARTING;
	child->next = children;
	while (!atomic_compare_exchange_weak(&children, &child->next, child))
		;
	return child;
}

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
		child->identity.has_foreign_ids = recorder_sees_other_ids();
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
	if (!function || (flags & (CLONE_VM | CLONE_SETTLS)) != CLONE_VM || !thread_is_traced())
		return NEXT(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
	struct child *child = claim_place();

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
	int result = NEXT(clone)(run_child, stack, flags, child, parent_tid, tls, child_tid);

	if (result < 0)
		child->tid = 0;
	return result;
}
