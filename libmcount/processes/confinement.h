/*
 * A seccomp filter may kill the process for a system call that only libmcount makes. So each filter
 * is read before it is installed, and SYSCALL() then makes no call that it could punish.
 */
#pragma once

#include "libmcount/guest.h"

/* The most that confinement_put() writes. */
#define CONFINEMENT_TEXT_SIZE (SYSCALL_WORDS * sizeof("4294967295"))

bool confinement_forbids_any(void);
/* Filters outlast exec, so SESSION_VARIABLE ends in what they forbid. Gives the place of the NUL.
 */
char *confinement_put(char *to);
void confinement_take(const char *text);

/* Blocks every signal, unless a filter is in the way. No filter comes between these two. */
bool confinement_block_signals(uint64_t *old_mask);
void confinement_restore_signals(const uint64_t *mask);
/* Waits for the threads that were let through just before more calls were forbidden. */
void confinement_await_threads(void);
