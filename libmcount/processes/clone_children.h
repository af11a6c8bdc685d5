/*
 * A child of clone(CLONE_VM) that gets no thread pointer of its own shares `this_thread` with its
 * parent, and may run beside it. While one lives, neither uses the trampolines' quick way, and the
 * slow one tells them apart by their ids.
 */
#pragma once

#include "libmcount/thread_state.h"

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

/* A free place, which the caller fills in; or NULL. */
struct child *clone_claim_child(void);
/* The caller's state if it is such a child, or else NULL. */
struct thread *clone_find_child(void);
/* Whether any that shares the caller's thread pointer is alive. */
bool clone_has_children(void);
