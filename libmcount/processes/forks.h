/* Follows a process through fork and vfork. */
#pragma once

#include "libmcount/guest.h"

void forks_follow(void);
/* Lets the recorder keep the stack that the child will start with. Those that follow call it. */
void forks_announce(void);
/*
 * Between these, fork() waits. A child would inherit dl_iterate_phdr()'s lock as held for ever,
 * since glibc does not reset that one. They nest.
 */
void forks_defer(void);
void forks_allow(void);

/* Its child borrows the thread's ring, so the thread has to have one. */
HIDDEN int machine_vfork(void);
/* That jumps here with the system call's result, in the child and then in the parent. */
int forks_finish_vfork(long result);
