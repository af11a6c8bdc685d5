#include "libmcount/processes/raw_calls.h"

#include <sched.h>

#include "libmcount/locks/futex.h"
#include "libmcount/lookup.h"
#include "libmcount/peek.h"
#include "libmcount/processes/clone.h"
#include "libmcount/processes/exec.h"
#include "libmcount/processes/seccomp.h"
#include "libmcount/sequences.h"
#include "libmcount/signals/crash.h"
#include "libmcount/signals/signal_masks.h"

#define SMALLEST_CLONE_ARGS 64
#define ARCH_SET_FS 0x1002

static void note_effect(long number, long second_argument)
{
	if (number == SYS_rt_sigprocmask)
		signal_masks_distrust();
	if (number == SYS_rt_sigaction && second_argument)
		crash_lose_track();
	/* A thread can have only one area, and the program's own comes first. */
	if (number == SYS_rseq)
		sequences_leave();
}

void raw_calls_foresee(uintptr_t site, const uintptr_t *registers)
{
	static const uint8_t places[] = { MACHINE_SYSCALL_REGISTERS };
	long number = (int)registers[places[0]], a = (long)registers[places[1]],
	     b = (long)registers[places[2]], c = (long)registers[places[3]];

	(void)site;
	if (clone_has_foreign_threads)
		return;
	switch (number) {
	case SYS_prctl:
	case SYS_seccomp:
		seccomp_foresee(number, a, b, c);
		break;
	case SYS_clone:
		clone_foresee((int)a);
		break;
	case SYS_clone3:
		/* Programs probe for it with calls that have to fail. Its flags come first. */
		if (b >= SMALLEST_CLONE_ARGS && peek_can_read((uintptr_t)a))
			clone_foresee((int)*(const uint64_t *)a);
		break;
#ifdef SYS_vfork
	case SYS_vfork:
		clone_foresee(CLONE_VM | CLONE_VFORK);
		break;
#endif
#ifdef SYS_arch_prctl
	case SYS_arch_prctl:
		if ((int)a == ARCH_SET_FS)
			clone_expect_foreign_threads();
		break;
#endif
	case SYS_execve:
		exec_first((const char *)a, (char *const *)b, (char *const *)c);
		break;
	default:
		note_effect(number, b);
	}
}

static any_call *next_syscall(void)
{
	static void *next;

	return lookup_next(&next, "syscall");
}

EXPORT any_call wrapped_syscall __asm__("syscall");
long wrapped_syscall(long number, long a, long b, long c REST(long))
{
	if (seccomp_is_installed_by(number, a))
		return seccomp_install(next_syscall(), number, a, b, c);
	note_effect(number, b);
	if (number == SYS_execve)
		return traced_execve((const char *)a, (char *const *)b, (char *const *)c);
	if (number == SYS_futex && futex_call)
		return futex_call((void *)next_syscall(), (const long[]){ a, b, c REST() },
				  __builtin_return_address(0));
	return next_syscall()(number, a, b, c REST());
}
