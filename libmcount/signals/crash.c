#include "libmcount/signals/crash.h"

#include <signal.h>

#include "libmcount/lookup.h"
#include "libmcount/patching/moved_fault.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/bad_reads.h"
#include "libmcount/signals/handlers.h"
#include "libmcount/signals/native_stack.h"
#include "libmcount/signals/signal_masks.h"
#include "libmcount/signals/signals.h"
#include "libmcount/thread.h"

static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };

/* Never cleared, since a vfork child shares them but has handlers of its own. */
static _Atomic bool misses_bad_reads, has_interruptions, is_stopped;

static void on_fault(int number, siginfo_t *info, void *context)
{
	static const struct sigaction default_action;

	if (bad_read_abandon(info, context))
		return;
	moved_fault_show(number, info, context);
	thread_send_alone(RING_CRASHED, (uintptr_t)number, NULL, 0);
	native_stack_of_crash(context);
	/* It stays blocked until this returns, so a core dump shows the place of the fault. */
	signals_set_action(number, &default_action, NULL);
	long pid = SYSCALL(getpid), tid = SYSCALL(gettid);

	/* qemu would take a queued fault for one of its own. */
	if (session->is_emulated || SYSCALL(rt_tgsigqueueinfo, pid, tid, number, info))
		SYSCALL(tgkill, pid, tid, number);
}

/* Puts a stub of handlers.h in front of the program's, which `action` has just been found to be.
 */
static void go_in_front(int number, struct sigaction action)
{
	sighandler_t own = action.sa_handler;
	struct sigaction replaced;

	/* The kernel would drop the program's handler at a fault that was not the program's. */
	if ((number == SIGSEGV || number == SIGBUS) && (action.sa_flags & SA_RESETHAND))
		misses_bad_reads = true;
	if (handlers_unwrap(own) != own)
		return;
	if (!handlers_wrap(number, &action)) {
		misses_bad_reads = true;
		signal_masks_stop_following();
	} else if (!signals_set_action(number, &action, &replaced) && replaced.sa_handler != own) {
		/* A signal has reset it meanwhile, or another thread changed it. */
		signals_set_action(number, &replaced, NULL);
	}
}

static bool is_fault(int number)
{
	bool found = false;

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		found |= faults[i] == number;
	return found;
}

/* libc keeps two signals for itself, and would set errno. */
static bool may_stand_in(int number)
{
	return number != __SIGRTMIN && number != __SIGRTMIN + 1;
}

static void stand_in(int number)
{
	struct sigaction action = { 0 };

	if (!may_stand_in(number) || is_stopped || signals_set_action(number, NULL, &action))
		return;
	if (action.sa_handler != SIG_DFL) {
		if (action.sa_handler != SIG_IGN && action.sa_sigaction != on_fault)
			go_in_front(number, action);
		return;
	}
	if (!is_fault(number))
		return;
	action =
		(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	memset(&action.sa_mask, 0xff, sizeof(action.sa_mask));
	signals_set_action(number, &action, NULL);
}

void crash_watch(void)
{
	is_stopped =
		syscall_is_forbidden(SYS_rt_sigaction) || syscall_is_forbidden(SYS_rt_sigreturn);
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		stand_in(faults[i]);
}

static void *handler_of(int number)
{
	struct {
		void *handler;
		unsigned long flags;
		void *restorer;
		signal_mask mask;
	} kernel_action = { 0 };

	SYSCALL(rt_sigaction, number, NULL, &kernel_action, sizeof(signal_mask));
	return kernel_action.handler;
}

static bool is_watched(int number)
{
	return handler_of(number) == (void *)on_fault;
}

static bool comes_first(int number)
{
	sighandler_t handler = (sighandler_t)handler_of(number);
	sighandler_t behind = handlers_unwrap(handler);

	return is_watched(number) || behind != handler;
}

void crash_stop_watching(void)
{
	static const struct sigaction default_action;

	is_stopped = misses_bad_reads = true;
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		if (is_watched(faults[i]))
			signals_set_action(faults[i], &default_action, NULL);
	}
}

void crash_watch_late(void)
{
	crash_lose_track();
	crash_watch();
	for (int number = 1; number < NSIG; number++)
		stand_in(number);
}

void crash_unwatch(void)
{
	crash_stop_watching();
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action = { 0 };

		if (may_stand_in(number))
			signals_set_action(number, NULL, &action);
		sighandler_t in_front = action.sa_handler;

		handlers_unwrap_action(number, &action);
		if (action.sa_handler != in_front)
			signals_set_action(number, &action, NULL);
	}
}

bool crash_sees_bad_reads(void)
{
	static _Atomic bool has_asked;

	/* A sanitizer's runtime starts after libmcount, and goes past its wrappers. */
	if (UNLIKELY(!has_asked)) {
		if (!comes_first(SIGSEGV) || !comes_first(SIGBUS))
			misses_bad_reads = true;
		has_asked = true;
	}
	return !misses_bad_reads;
}

void crash_lose_track(void)
{
	misses_bad_reads = has_interruptions = true;
}

bool crash_knows_of_interruptions(void)
{
	return has_interruptions;
}

static void follow_change(int number, sighandler_t handler)
{
	bool is_handled = handler != SIG_DFL && handler != SIG_IGN;

	if (number == SIGSEGV || number == SIGBUS) {
		if (handler == SIG_IGN)
			misses_bad_reads = true;
	} else if (is_handled) {
		has_interruptions = true;
	}
	if (is_handled || is_fault(number))
		stand_in(number);
}

EXPORT int sigaction(int sig, const struct sigaction *restrict act, struct sigaction *restrict oact)
{
	sighandler_t handler = act ? act->sa_handler : SIG_DFL; /* some pass one struct as both */
	int result = NEXT(sigaction)(sig, act, oact);

	if (!result && oact && oact->sa_sigaction == on_fault)
		*oact = (struct sigaction){ .sa_handler = SIG_DFL };
	if (!result && oact)
		handlers_unwrap_action(sig, oact);
	if (!result && act)
		follow_change(sig, handler);
	return result;
}

static sighandler_t set_handler(void **next, const char *name, int number, sighandler_t handler)
{
	sighandler_t old = ((__typeof__(&signal))lookup_next(next, name))(number, handler);

	signal_masks_note_change(); /* as sigset() may make */
	old = handlers_unwrap(old);
	follow_change(number, handler);
	return (void *)old == (void *)on_fault ? SIG_DFL : old;
}

#define WRAP_LIKE_SIGNAL(name) \
	EXPORT sighandler_t wrapped_##name(int number, sighandler_t handler) __asm__(#name); \
	sighandler_t wrapped_##name(int number, sighandler_t handler) \
	{ \
		static void *next; \
		return set_handler(&next, #name, number, handler); \
	}

WRAP_LIKE_SIGNAL(signal)
WRAP_LIKE_SIGNAL(bsd_signal)
WRAP_LIKE_SIGNAL(sysv_signal)
WRAP_LIKE_SIGNAL(__sysv_signal)
WRAP_LIKE_SIGNAL(sigset)
