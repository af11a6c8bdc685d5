#include "libmcount/processes/clone_children.h"

#include <sched.h>
#include <sys/mman.h>

#include "libmcount/generations.h"

/* Places are used again but never unmapped, so the list needs no lock. */
static _Atomic(struct child *) children;

static bool is_sharing(const struct child *child)
{
	return child->tid && child->shared == &this_thread && child->process == generations.process;
}

struct child *clone_child_with_id(int32_t tid)
{
	for (struct child *child = children; child; child = child->next) {
		if (child->tid == tid && is_sharing(child))
			return child;
	}
	return NULL;
}

/* A stranger is the awaited child. The owner goes on after a vfork only once its child is gone. */
static struct child *settle_awaited(int32_t tid)
{
	for (struct child *child = children; child; child = child->next) {
		if (child->tid != AWAITED || !is_sharing(child))
			continue;
		if (tid == child->owner_tid) {
			if (child->flags & CLONE_VFORK)
				child->tid = 0;
		} else if (atomic_compare_exchange_strong(&child->tid, &(int32_t){ AWAITED },
							  STARTING)) {
			return child;
		}
	}
	return NULL;
}

struct child *clone_find_child(void)
{
	int32_t tid = (int32_t)SYSCALL(gettid);

	if (tid <= 0)
		return NULL;
	struct child *child = clone_child_with_id(tid);

	return child || tid == this_thread.borrower_tid ? child : settle_awaited(tid);
}

bool clone_has_children(void)
{
	for (const struct child *child = children; child; child = child->next) {
		if (is_sharing(child))
			return true;
	}
	return false;
}

struct child *clone_claim_child(void)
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
