/*
 * Brings every thread of a process to a stop under ptrace, at the one place from which the kernel
 * will both restart its system call and deliver its signals. No signal is lost or made up, even if
 * the caller dies: stops are only peeked at, since the kernel forgets a signal that was waited for.
 */
#pragma once

#include <sys/types.h>

#include "arch/remote.h"

struct holder {
	void *context;
	/* Gets each thread as it settles. False if the thread has ended after all. */
	bool (*take)(void *context, pid_t tid);
	/* Has to call release_thread() for all that it has taken. */
	void (*let_go)(void *context);
};

/*
 * Hands over the threads, and those of any children that share their memory. On failure
 * none is held, unless the code is ETIMEDOUT: then one is until the calling thread ends. The code
 * is ESRCH if the process has ended, and EAGAIN if it is worth another try.
 */
struct error *stop_threads(pid_t pid, const struct holder *holder);
void release_thread(pid_t tid);

/* These are false if the thread has ended. It has to be seized. */
/* From running, or from a stop of any kind. */
bool thread_settle(pid_t tid, bool is_stopped);
/* From a stop, to the next entry or exit of a system call. */
bool thread_run_to_syscall(pid_t tid);
/* From before a system call to its entry. Also false if it stops for something else first. */
bool thread_enter_syscall(pid_t tid);
/* Passes on any signal that a running one has stopped for. */
bool thread_keep_running(pid_t tid);

bool thread_get_registers(pid_t tid, const struct remote_ops *ops, struct remote_registers *out);
bool thread_set_registers(pid_t tid, const struct remote_ops *ops,
			  const struct remote_registers *registers);
void thread_set_vectors(pid_t tid, const struct remote_context *context);
