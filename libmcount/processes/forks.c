#include "libmcount/processes/forks.h"

#include <linux/futex.h>
#include <unistd.h>

#include "libmcount/generations.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/blocks.h"
#include "libmcount/process.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/thread.h"

/*
 * The gate holds the number of threads that defer forks, or minus that of those that fork. Neither
 * side yields to one that only waits, since it may hold a lock that those inside need.
 */
static __thread unsigned gate_depth;
static __thread int32_t gate_side;
static _Atomic bool gate_has_sleeper;

enum { DEFERRING = 1, FORKING = -1 };

/* A signal handler, or a callback of the loader, passes on the side that its thread is on. */
static void enter_gate(int32_t side)
{
	if (gate_depth++)
		return;
	for (int32_t seen = generations.fork_gate;;) {
		if (seen * side < 0) {
			gate_has_sleeper = true;
			SYSCALL(futex, &generations.fork_gate, FUTEX_WAIT_PRIVATE, seen,
				((long[]){ 0, NS_PER_MS }));
			seen = generations.fork_gate;
		} else if (atomic_compare_exchange_weak(&generations.fork_gate, &seen,
							seen + side)) {
			break;
		}
	}
	gate_side = side;
}

static void leave_gate(void)
{
	if (gate_depth == 1) {
		int32_t side = gate_side;

		gate_side = 0;
		if (atomic_fetch_sub(&generations.fork_gate, side) == side &&
		    atomic_exchange(&gate_has_sleeper, false))
			SYSCALL(futex, &generations.fork_gate, FUTEX_WAKE_PRIVATE, INT32_MAX);
	}
	gate_depth--;
}

void forks_defer(void)
{
	enter_gate(DEFERRING);
}

void forks_allow(void)
{
	leave_gate();
}

void forks_announce(void)
{
	this_thread.fork_token = 0;
	if (!thread_has_ring() || !recorder_is_listening())
		return;
	this_thread.fork_token = ++session->fork_count;
	thread_send_alone(RING_FORKING, this_thread.fork_token, NULL, 0);
}

static void before_fork(void)
{
	enter_gate(FORKING);
	forks_announce();
}

static void in_parent(void)
{
	this_thread.fork_token = 0;
	leave_gate();
}

static void in_child(void)
{
	blocks_share_counters(); /* a signal handler that forks returns past every check */
	/* A signal handler may have begun the generation already. */
	if (process_identity.pid != SYSCALL(getpid)) {
		generations_wipe();
		process_begin();
	}
	if (this_thread.fork_token)
		thread_is_traced(); /* so that the recorder can let go of the stack that it kept */
	this_thread.fork_token = 0;
	generations.fork_gate = gate_side;
	leave_gate();
}

void forks_follow(void)
{
	/* The first is glibc's, and only it reads the last argument. */
	int (*register_atfork)(void (*)(void), void (*)(void), void (*)(void), void *) =
		lookup_in_libc("__register_atfork") ?: lookup_in_libc("pthread_atfork");

	/* The wipe also catches _Fork() and raw system calls, which run no handlers. */
	generations_wipe_at_fork();
	if (register_atfork)
		register_atfork(before_fork, in_parent, in_child, NULL);
}

/* A static program may have been linked with no way to register handlers. */
EXPORT pid_t tracer_fork(void);
pid_t tracer_fork(void)
{
	before_fork();
	pid_t child = NEXT(fork)();

	if (child)
		in_parent();
	else
		in_child();
	return child;
}

int forks_finish_vfork(long result)
{
	signal_masks_note_change(); /* the child had a mask of its own */
	if (syscall_failed(result)) {
		*(static_program.errno_offset ? (int *)((char *)__builtin_thread_pointer() +
							static_program.errno_offset) :
						&errno) = (int)-result;
		return -1;
	}
	this_thread.borrower_tid = result ? 0 : (int32_t)SYSCALL(getpid);
	if (result)
		thread_send_alone(RING_GIVEN_BACK, (uintptr_t)result, NULL, 0);
	else
		thread_send_alone(RING_BORROWED, (uintptr_t)this_thread.borrower_tid, NULL, 0);
	return (int)result;
}
