/*
 * Lets the recorder see the stack of a thread that is about to die by a fault. A handler stands in
 * for the default action, and the program is told that the action is the default.
 */
#pragma once

#include <stdbool.h>

void crash_watch(void);
/* For a program that has been running, and so may have any handlers. */
void crash_watch_late(void);
/* Leaves every action as the program takes it to be. */
void crash_unwatch(void);
/* Gives the default actions back, for a process that is about to lose the means to. */
void crash_stop_watching(void);

/* These two go by the calls to libc's sigaction() and its kin. Safe in a hook. */
/* Whether a handler of libmcount's has always been the first to get SIGSEGV and SIGBUS. */
bool crash_sees_bad_reads(void);
/* Whether the program has ever had a handler for any other signal. */
bool crash_knows_of_interruptions(void);
/* The program sets a handler in some other way, so both have to assume the worst. */
void crash_lose_track(void);
