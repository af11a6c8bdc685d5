#include "libmcount/processes/clone_children.h"

#include <sys/mman.h>

#include "libmcount/generations.h"

#define STARTING (-1)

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
