/*
 * A child of clone(CLONE_VM) that gets no thread pointer of its own shares `this_thread` with its
 * parent, and may run beside it. While one lives, neither uses the trampolines' quick way, and the
 * slow one tells them apart by their ids.
 */
#pragma once

#include "libmcount/thread.h"

/* The caller's state if it is such a child, or else NULL. */
struct thread *clone_find_child(void);
/* Whether any that shares the caller's thread pointer is alive. */
bool clone_has_children(void);
