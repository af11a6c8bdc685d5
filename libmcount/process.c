#include "libmcount/process.h"

#include <errno.h>

#include "libmcount/clock.h"
#include "libmcount/links.h"
#include "libmcount/lookup.h"
#include "libmcount/recorder.h"
#include "libmcount/thread.h"

struct ring_owner process_identity = { .executable = NO_MODULE };
bool process_is_left_out;

void process_begin(void)
{
	process_identity.is_forked = process_identity.pid != 0;
	process_identity.parent_pid = process_identity.pid ?: (int32_t)SYSCALL(getppid);
	process_identity.pid = (int32_t)SYSCALL(getpid);
	process_identity.process = ++session->process_count;
	process_identity.has_foreign_ids = recorder_sees_other_ids();
	if (clock_kind == SESSION_CLOCK_CYCLES)
		tables.cycle_generation = process_identity.process;
	tables.generation = process_identity.process;
}

/* Lets the recorder keep the stack that the child will start with. */
static void before_fork(void)
{
	if (!thread_has_ring() || !recorder_is_listening())
		return;
	this_thread.fork_token = ++session->fork_count;
	thread_send_alone(RING_FORKING, this_thread.fork_token, NULL, 0);
}

static void in_parent(void)
{
	this_thread.fork_token = 0;
}

static void in_child(void)
{
	signal_mask mask;

	/* A signal handler may have begun the generation already. */
	if (process_identity.pid != SYSCALL(getpid)) {
		links_wipe();
		process_begin();
	}
	if (this_thread.fork_token && thread_begin(&mask))
		thread_end(&mask);
	this_thread.fork_token = 0;
}

void process_follow_forks(void)
{
	int (*register_atfork)(void (*)(void), void (*)(void), void (*)(void), void *) =
		lookup_in(LIBC_NAME, "__register_atfork");

	/* The wipe also catches _Fork() and raw system calls, which run no handlers. */
	links_wipe_at_fork();
	if (register_atfork)
		register_atfork(before_fork, in_parent, in_child, NULL);
}

bool process_prepare_vfork(void)
{
	signal_mask mask;

	/* The ring has to be the parent's, since it outlasts the child. */
	if (!thread_begin(&mask))
		return false;
	thread_end(&mask);
	return true;
}

int process_finish_vfork(long result)
{
	if (syscall_failed(result)) {
		errno = (int)-result;
		return -1;
	}
	if (result)
		thread_send_alone(RING_GIVEN_BACK, 0, NULL, 0);
	else
		thread_send_alone(RING_BORROWED, (uintptr_t)SYSCALL(getpid), NULL, 0);
	return (int)result;
}
