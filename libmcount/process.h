/* The identity of this process, and how it passes through fork and vfork. */
#pragma once

#include "libmcount/guest.h"

/* What all of the process's rings have in common. */
extern struct ring_owner process_identity;

/* Then it sends no events, though the programs that it starts may. */
extern bool process_is_left_out;

/* Starts a generation: once at start-up, and again in each forked child. */
void process_begin(void);
void process_follow_forks(void);
/*
 * Between these, fork() waits. A child would inherit dl_iterate_phdr()'s lock as held for ever,
 * since glibc does not reset that one. They nest.
 */
void process_defer_forks(void);
void process_allow_forks(void);

/* Its child borrows the thread's ring, so the thread has to have one. */
HIDDEN int machine_vfork(void);
/* That jumps here with the system call's result, in the child and then in the parent. */
int process_finish_vfork(long result);
