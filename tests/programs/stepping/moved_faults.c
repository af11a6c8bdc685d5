/* Faults at instructions that tracer moves. Prints where each handler finds itself. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

long skips(long *address), retries(long *address), divides(long by), leaves_through(long *address);

__asm__(".macro FUNCTION name, body:vararg\n"
	".p2align 4; .globl \\name; .type \\name,@function; \\name: .cfi_startproc\n"
	".irp instruction, \\body; \\instruction; .endr\n"
	".cfi_endproc; .size \\name, .-\\name\n"
	".endm\n"
	".text\n"
	"FUNCTION skips, \"xor %eax,%eax\", \"mov (%rdi),%eax\", \"inc %eax\", ret\n"
	"FUNCTION retries, \"xor %eax,%eax\", \"add (%rdi),%eax\", \"inc %eax\", ret\n"
	"FUNCTION divides, cltd, \"idiv %edi\", \"mov $7,%eax\", ret\n"
	"FUNCTION leaves_through, \"xor %eax,%eax\", \"mov %rdi,%rsi\", \"jmp *8(%rdi)\"\n");

static long *page;
static char *function;

static void on_fault(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	char *counter = (char *)registers[REG_RIP];

	printf("signal %d at %+ld, called from %+ld\n", number, counter - function,
	       *(char **)registers[REG_RSP] - function);
	if (number == SIGFPE)
		printf("address %+ld\n", (char *)info->si_addr - function);
	if (function == (char *)skips || function == (char *)divides)
		registers[REG_RIP] += 2;
	else
		mprotect(page, 1, PROT_READ);
}

static void on_raised(int number)
{
	void *frames[64];

	/* NOLINTNEXTLINE(bugprone-signal-handler): it comes from raise() */
	printf("signal %d under %d frames\n", number, backtrace(frames, 64));
}

static long forty_two(void)
{
	return 42;
}

#define TRY(name, argument) \
	(function = (char *)name, mprotect(page, 1, PROT_NONE), \
	 printf(#name " %ld\n", name(argument)))

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	if (argc > 1)
		return (int)(strcmp(argv[1], "load") ? leaves_through(NULL) : skips(NULL)) + 1;
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	page[0] = 5;
	page[1] = (long)forty_two;
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGFPE, &action, NULL);
	TRY(skips, page);
	TRY(retries, page);
	TRY(divides, 0);
	TRY(leaves_through, page);
	signal(SIGBUS, on_raised);
	raise(SIGBUS);
	return signal(SIGBUS, SIG_DFL) != on_raised;
}
