#include "libmcount/signals/signal_masks.h"

#include <signal.h>

#include "libmcount/lookup.h"

#define FAULTS (1U << (SIGSEGV - 1) | 1U << (SIGBUS - 1))
/* A handler's return unblocks them unannounced, so that reply is kept for only this many reads. */
#define BLOCKED_READS 64

static _Atomic bool is_following;
static __thread struct known_mask {
	bool lets_faults_in; /* false if that is not known */
	bool is_distrusted;
	uint8_t blocked_reads;
} known_mask;

void signal_masks_follow(void)
{
	is_following = true;
}

void signal_masks_stop_following(void)
{
	is_following = false;
}

bool signal_masks_are_followed(void)
{
	return is_following;
}

__attribute__((noinline)) static bool ask_kernel(volatile struct known_mask *known)
{
	uint64_t mask = UINT64_MAX;

	if (known->blocked_reads) {
		known->blocked_reads--;
		return false;
	}
	SYSCALL(rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(mask));
	known->lets_faults_in = !(mask & FAULTS);
	known->blocked_reads = mask & FAULTS ? BLOCKED_READS : 0;
	return !(mask & FAULTS);
}

bool signal_masks_let_faults_in(void)
{
	volatile struct known_mask *known = &known_mask;

	return (known->lets_faults_in && !known->is_distrusted && is_following) ||
	       ask_kernel(known);
}

void signal_masks_note_change(void)
{
	volatile struct known_mask *known = &known_mask;

	known->lets_faults_in = false;
	known->blocked_reads = 0;
}

void signal_masks_distrust(void)
{
	known_mask.is_distrusted = true;
}

void signal_masks_note_handler(const void *context)
{
	signal_masks_note_change();
	/* Its return will block them, though it may itself run with them open, as in sigsuspend().
	 */
	if (((const ucontext_t *)context)->uc_sigmask.__val[0] & FAULTS)
		signal_masks_distrust();
}

/* Before, for the handlers that the call lets in, and after, for those that came just before it. */
#define WRAP(name, parameters, arguments) \
	EXPORT int wrapped_##name parameters __asm__(#name); \
	int wrapped_##name parameters \
	{ \
		static void *next; \
		signal_masks_note_change(); \
		int result = ((__typeof__(&wrapped_##name))lookup_next(&next, #name))arguments; \
		signal_masks_note_change(); \
		return result; \
	}

WRAP(sigprocmask, (int how, const sigset_t *set, sigset_t *old), (how, set, old))
WRAP(pthread_sigmask, (int how, const sigset_t *set, sigset_t *old), (how, set, old))
WRAP(sigblock, (int mask), (mask))
WRAP(sigsetmask, (int mask), (mask))
WRAP(sighold, (int number), (number))
