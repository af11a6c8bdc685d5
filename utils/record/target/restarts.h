/*
 * Keeps a stop from showing in a thread's system call, where the port has a struct rewinding.
 *
 * Such a kernel has put the thread back before the call by the time that it stops, and keeps to
 * itself whether a signal is to fail the call and whether a sleep is to go on. It forgets both once
 * the thread has run elsewhere. To learn them, and to teach them again, the thread makes its call
 * with a stop pending. That returns at once, and shows the code on the way out.
 */
#pragma once

#include <signal.h>

#include "arch/remote.h"
#include "utils/record/target/sleepers.h"

struct held_call {
	struct sleeper sleeper; /* the caller's to fill in */
	struct remote_syscall
		returned; /* one that may have been cut short; else its number is -1 */
	int restart; /* the kernel's code, if the thread stands before a call that has to go on */
};

/* Gives false if it cannot tell. It may borrow the thread. */
typedef bool alternate_stack_finder(pid_t tid, const struct remote_ops *ops, stack_t *out);

/*
 * For a thread that has just settled, and is settled again afterwards unless this gives false for
 * its end. Takes back an EINTR. `will_run` says that it may be made to run elsewhere.
 */
bool restarts_examine(pid_t tid, const struct remote_ops *ops, bool will_run,
		      alternate_stack_finder *find, struct held_call *held);
/* For one that has its own registers back, and is about to be let go. */
void restarts_resume(pid_t tid, const struct remote_ops *ops, const struct held_call *held);
