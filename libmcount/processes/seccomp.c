#include "libmcount/processes/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "libmcount/clock.h"
#include "libmcount/generations.h"
#include "libmcount/lookup.h"
#include "libmcount/patching/blocks.h"
#include "libmcount/processes/confinement.h"
#include "libmcount/recorder.h"
#include "libmcount/signals/crash.h"
#include "libmcount/thread.h"
#include "utils/protocol/seccomp_filter.h"

/* What a call of seccomp(), or of the prctl() that does the same, is about to do. */
struct installation {
	bool is_strict;
	bool reaches_all_threads;
	const struct sock_fprog *filter;
	uint32_t added[SYSCALL_WORDS]; /* to forbidden_syscalls */
};

static bool punishes(const struct installation *installation, uint32_t number)
{
	if (installation->is_strict)
		return number != SYS_read && number != SYS_write;
	return seccomp_filter_may_punish(installation->filter, number);
}

static void prepare(struct installation *installation)
{
	bool may_sleep = !syscall_is_forbidden(SYS_futex);

	if (punishes(installation, SYS_rt_sigaction) || punishes(installation, SYS_rt_sigreturn))
		crash_stop_watching();
	if (punishes(installation, SYS_mremap))
		blocks_share_counters();
	for (uint32_t number = 0; number < SYSCALL_LIMIT; number++) {
		if (!syscall_is_forbidden(number) && punishes(installation, number))
			installation->added[number / 32] |= 1U << number % 32;
	}
	for (size_t i = 0; i < SYSCALL_WORDS; i++)
		forbidden_syscalls[i] |= installation->added[i];
	if (installation->reaches_all_threads && may_sleep)
		confinement_await_threads();
}

static void conclude(const struct installation *installation, bool has_failed)
{
	for (size_t i = 0; has_failed && i < SYSCALL_WORDS; i++)
		forbidden_syscalls[i] &= ~installation->added[i];
	/* Strict mode also makes a fault of reading the cycle counter. */
	if (!has_failed && installation->is_strict) {
		clock_kind = SESSION_CLOCK_NONE;
		generations.cycles = 0;
		thread_stop_for_seccomp();
	}
}

static any_call *next_prctl(void)
{
	static void *next;

	return lookup_next(&next, "prctl");
}

/* Libraries probe for seccomp with calls that have to fail. */
static bool is_real(const struct installation *installation)
{
	return installation->is_strict || (installation->filter && installation->filter->filter &&
					   installation->filter->len <= BPF_MAXINSNS);
}

static long install(struct installation installation, any_call *call, const long words[4])
{
	bool is_examined = is_real(&installation);
	long (*variadic)(long, ...) = (void *)call;

	if (is_examined)
		prepare(&installation);
	long result = variadic(words[0], words[1], words[2], words[3], 0L, 0L);

	if (is_examined)
		conclude(&installation, (int)result == -1);
	return result;
}

static struct installation installation_by_prctl(long mode, long filter)
{
	return (struct installation){
		.is_strict = (int)mode == SECCOMP_MODE_STRICT,
		.filter = (int)mode == SECCOMP_MODE_FILTER ? (const void *)filter : NULL,
	};
}

static struct installation installation_by_seccomp(long operation, long flags, long filter)
{
	return (struct installation){
		.is_strict = (int)operation == SECCOMP_SET_MODE_STRICT && !(int)flags && !filter,
		.reaches_all_threads = (unsigned long)flags & SECCOMP_FILTER_FLAG_TSYNC,
		.filter = (int)operation == SECCOMP_SET_MODE_FILTER ? (const void *)filter : NULL,
	};
}

bool seccomp_is_installed_by(long number, long a)
{
	return number == SYS_seccomp || (number == SYS_prctl && (int)a == PR_SET_SECCOMP);
}

static struct installation installation_by_number(long number, long a, long b, long c)
{
	return number == SYS_prctl ? installation_by_prctl(b, c) : installation_by_seccomp(a, b, c);
}

/* An emulator refuses every filter. */
void seccomp_foresee(long number, long a, long b, long c)
{
	if (!seccomp_is_installed_by(number, a) || (session && session->is_emulated))
		return;
	struct installation installation = installation_by_number(number, a, b, c);

	if (!is_real(&installation))
		return;
	prepare(&installation);
	conclude(&installation, false);
}

__attribute__((noinline)) static long install_by_prctl(long mode, long filter)
{
	return install(installation_by_prctl(mode, filter), next_prctl(),
		       (const long[]){ PR_SET_SECCOMP, mode, filter, 0 });
}

long seccomp_install(any_call *call, long number, long a, long b, long c)
{
	return install(installation_by_number(number, a, b, c), call,
		       (const long[]){ number, a, b, c });
}

EXPORT any_call wrapped_prctl __asm__("prctl");
long wrapped_prctl(long option, long a, long b, long c REST(long))
{
	if ((int)option == PR_SET_SECCOMP)
		return install_by_prctl(a, b);
	return next_prctl()(option, a, b, c REST());
}
