#include "libmcount/processes/confinement.h"

#include <linux/futex.h>
#include <signal.h>

#include "libmcount/generations.h"

/* A signal handler may jump away before its thread is counted out, so the wait has an end. */
#define PATIENCE_MS 1000

/* For the whole process, since a new thread does not know whose filters it has. */
_Atomic uint32_t forbidden_syscalls[SYSCALL_WORDS];

bool confinement_forbids_any(void)
{
	uint32_t any = 0;

	for (size_t i = 0; i < SYSCALL_WORDS; i++)
		any |= forbidden_syscalls[i];
	return any;
}

char *confinement_put(char *to)
{
	for (size_t i = 0; i < SYSCALL_WORDS && confinement_forbids_any(); i++)
		to = put_decimal(put_text(to, ":"), forbidden_syscalls[i]);
	return to;
}

void confinement_take(const char *text)
{
	for (size_t i = 0; i < SYSCALL_WORDS; i++)
		forbidden_syscalls[i] |= take_decimal(&text);
}

bool confinement_block_signals(uint64_t *old_mask)
{
	static const uint64_t all = UINT64_MAX;

	/* Sequentially consistent, so a new filter waits for this, or this sees its bit. */
	generations.blocking_threads++;
	if (SYSCALL(rt_sigprocmask, SIG_SETMASK, &all, old_mask, sizeof(all)) == 0)
		return true;
	generations.blocking_threads--;
	return false;
}

void confinement_restore_signals(const uint64_t *mask)
{
	machine_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)mask, 0, sizeof(*mask), 0, 0);
	generations.blocking_threads--;
}

void confinement_await_threads(void)
{
	static const long nap[2] = { 0, NS_PER_MS };

	for (int i = 0; i < PATIENCE_MS && (!i || generations.blocking_threads); i++)
		machine_syscall(SYS_futex, (long)&(uint32_t){ 0 }, FUTEX_WAIT_PRIVATE, 0, (long)nap,
				0, 0);
}
