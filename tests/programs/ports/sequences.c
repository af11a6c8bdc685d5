/*
 * Stands in for the kernel's restartable sequences, which qemu-user lacks. Link it with
 * -rdynamic -Wl,--wrap=sigaction, and leave `stand_in_.*` untraced.
 */
#define _GNU_SOURCE
#include <linux/rseq.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* As the program's only thread-local, the area lies at its alignment from the thread pointer. */
#if defined __x86_64__
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define SIGNATURE 0x53053053
#define OFFSET (-32)
#elif defined __aarch64__
#define PC(context) (context)->uc_mcontext.pc
#define SIGNATURE 0xd428bc00
#define OFFSET 32
#else
#define PC(context) (context)->uc_mcontext.arm_pc
#define SIGNATURE 0xe7f5def3
#define OFFSET 32
#endif

__thread volatile struct rseq area;
const ptrdiff_t __rseq_offset = OFFSET;
const unsigned __rseq_size = sizeof(area);

volatile unsigned restarts;
static void (*handler)(int);

__attribute__((no_instrument_function)) static void stand_in_for_kernel(int number, siginfo_t *info,
									void *argument)
{
	ucontext_t *context = argument;
	const struct rseq_cs *sequence = (const void *)(uintptr_t)area.rseq_cs;

	(void)info;
	area.rseq_cs = 0;
	if (sequence && PC(context) - sequence->start_ip < sequence->post_commit_offset) {
		if (((const uint32_t *)(uintptr_t)sequence->abort_ip)[-1] != SIGNATURE)
			__builtin_trap();
		PC(context) = sequence->abort_ip;
		restarts++;
	}
	handler(number);
	__asm__ volatile(""); /* no tail call, which would be an event */
}

int __real_sigaction(int number, const struct sigaction *action, struct sigaction *old);

int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	const struct sigaction first = { .sa_sigaction = stand_in_for_kernel,
					 .sa_flags = SA_SIGINFO };

	handler = action->sa_handler;
	return __real_sigaction(number, &first, old);
}
