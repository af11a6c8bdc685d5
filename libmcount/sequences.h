/*
 * Finds each thread the area through which it tells the kernel of a restartable sequence. glibc
 * registers one from 2.35 on. musl and older static programs have none, so there a thread registers
 * its own at its first event. Without one, a port stores exclusively, or else takes the slow path.
 */
#pragma once

#include "libmcount/guest.h"

void sequences_start(void);
/* Whether this thread's trampolines can write a cell safely when a signal may come at any point. */
bool sequences_let_hooks_commit(void);
/* Gives up the thread's restartable sequences, if libmcount registered for them. */
void sequences_leave(void);
