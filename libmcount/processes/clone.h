/* Gives each child that shares its parent's thread pointer a place: see clone_children.h. */
#pragma once

#include "libmcount/guest.h"

/* For a raw system call, whose child finds its place at its first event. */
void clone_foresee(int flags);

/* A thread with a pointer of the program's own making has none of libmcount's variables. */
extern HIDDEN _Atomic bool clone_has_foreign_threads;
void clone_expect_foreign_threads(void);
