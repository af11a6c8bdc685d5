/* Faults at instructions that tracer moves. Prints where each handler finds itself. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

long skips(long *address), retries(long *address), is_undefined(long *address);
long retries_if(long *address), leaves_through(long *address);

#define FUNCTION(name, body) \
	__asm__(".text; .p2align 4; .globl " #name "; .type " #name ", %function\n" #name \
		":\n" body "\n.size " #name ", . - " #name)

#ifdef __aarch64__
#define PC pc
FUNCTION(skips, "ldr x0, [x0]; mov x0, #1; ret");
FUNCTION(retries, "ldr x0, [x0]; add x0, x0, #1; ret");
FUNCTION(is_undefined, "mrs x0, sctlr_el3; mov x0, #7; ret");
FUNCTION(retries_if, "ldp x1, x2, [x0]; add x0, x1, #3; ret");
FUNCTION(leaves_through, "ldr x1, [x0, #8]; br x1");
#else
#define PC arm_pc
__asm__(".syntax unified");
#ifdef __thumb__
__asm__(".thumb");
#endif
FUNCTION(skips, "ldr r0, [r0]; movs r0, #1; bx lr");
FUNCTION(retries, "movs r1, #1; ldr r0, [r0]; adds r0, r0, r1; bx lr");
FUNCTION(is_undefined, "vmrs r0, fpexc; movs r0, #7; bx lr");
FUNCTION(retries_if, "cmp r0, #0; ite ne; ldrne r0, [r0]; moveq r0, #0; adds r0, #3; bx lr");
FUNCTION(leaves_through, "movs r1, #0; movs r2, #0; ldr pc, [r0, #4]");
#endif

#ifdef __thumb__
#define LOAD_SIZE 2
#else
#define LOAD_SIZE 4
#endif

static long *page;
static long (*function)(long *);

static long offset_of(uintptr_t address)
{
	return (long)(address - ((uintptr_t)function & ~(uintptr_t)1));
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;

	printf("signal %d at %+ld\n", number, offset_of(registers->PC));
	if (number == SIGILL)
		printf("address %+ld\n", offset_of((uintptr_t)info->si_addr));
	if (function == skips)
		registers->PC += LOAD_SIZE;
	else if (function == is_undefined)
		registers->PC += sizeof(uint32_t);
	else
		mprotect(page, 1, PROT_READ);
}

static volatile int raised;

static void on_raised(int number)
{
	raised += number;
}

static long forty_two(void)
{
	return 42;
}

#define TRY(name) \
	(function = name, mprotect(page, 1, PROT_NONE), printf(#name " %ld\n", name(page)))

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	(void)argv;
	if (argc > 1)
		return (int)retries(NULL) + 1;
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	page[0] = 5;
	page[1] = (long)forty_two;
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	TRY(skips);
	TRY(retries);
	TRY(is_undefined);
	TRY(retries_if);
	TRY(leaves_through);

	/* An action that was read has to work when it is put back. */
	signal(SIGUSR1, on_raised);
	raise(SIGUSR1);
	sigaction(SIGUSR1, NULL, &action);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	printf("flags %#x, raised %d times\n", action.sa_flags, raised / SIGUSR1);
	return action.sa_handler != on_raised;
}
