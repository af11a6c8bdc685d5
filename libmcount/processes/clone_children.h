/*
 * A child of clone(CLONE_VM) that gets no thread pointer of its own shares `this_thread` with its
 * parent, and may run beside it. While one lives, neither uses the trampolines' quick way, and the
 * slow one tells them apart by their ids.
 */
#pragma once

#include "libmcount/thread_state.h"

#define STARTING (-1)
#define AWAITED (-2) /* the child of a raw system call has had no event yet */

struct child {
	_Atomic int32_t tid; /* or one of those; 0 while the place is free */
	int32_t owner_tid; /* of the thread whose pointer it shares */
	uint32_t process; /* a fork copies the list, but not the children */
	const struct thread *shared;
	int (*function)(void *);
	void *argument;
	int flags;
	struct ring_owner identity;
	struct thread thread;
	char *exec_stack; /* see exec.c; kept with the place */
	struct child *next;
};

/* A free place, which the caller fills in; or NULL. */
struct child *clone_claim_child(void);
/* These give NULL unless it shares the caller's thread pointer. */
struct child *clone_child_with_id(int32_t tid);
/* The caller's own place. One that was awaited is still STARTING. */
struct child *clone_find_child(void);
/* Whether any that shares the caller's thread pointer is alive. */
bool clone_has_children(void);
