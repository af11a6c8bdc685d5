/*
 * Unwinds from a timer's handler while traced calls run. Prints each place in a thunk or a hook
 * that was interrupted, and whether the unwinder got from there to main() with its registers. The
 * arguments are the offsets in libmcount at which the hooks start and end.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unwind.h>

#ifdef PROBES
#include <sys/sdt.h>
/* A probe spends most of its time in compiled code, where no sample is taken. */
#define SAMPLES 300
#else
#define SAMPLES 1500
#define STAP_PROBE(provider, name)
#endif

enum { MARK = 0x5eed };

static struct sample {
	void *pc;
	int is_whole;
} samples[SAMPLES];
register int kept __asm__("r9"); /* which the hooks use */
static volatile int taken, sink;
static const char *hooks_start, *hooks_end, *island;
static __typeof__(_dl_find_object) *next_find_object; /* libc's, which knows no thunks */

int main(int argc, char **argv);

#define TRACED __attribute__((noipa))

TRACED int leaf(int x)
{
	STAP_PROBE(test, leaf);
	return x + sink;
}

TRACED int keeps_registers(int x, int y)
{
	volatile int room[40];

	room[x & 7] = leaf(x);
	STAP_PROBE(test, framed);
	return leaf(y) + x + y + room[x & 7];
}

TRACED void ends_with_a_call(void)
{
	leaf(1);
	__asm__ volatile("");
}

TRACED int jumps(int (*function)(int), int x)
{
	return function(x);
}

#if defined(__thumb__) && !defined(PROBES)
/* Its return has two bytes and follows a call, and what comes before cannot spare an island. */
void borrows(void);
extern const unsigned short borrows_return;
__asm__(".text; .balign 4; .thumb_func; .type borrows, %function\n"
	"borrows: .fnstart; .save {r4, lr}\n"
	"push {r4, lr}; movs r0, #1; movs r1, #1; bl leaf\n"
	"borrows_return: pop {r4, pc}\n"
	".fnend; .size borrows, . - borrows");

/* Where the short branch leads that has replaced the return, if that is in another function. */
static const char *borrowed_island(void)
{
	const char *target =
		(const char *)&borrows_return + 4 + ((short)(borrows_return << 5) >> 4);

	if (borrows_return >> 11 != 0x1c || (size_t)((const char *)&borrows_return - target) <= 10)
		abort();
	return target;
}
#else
#define borrows()
#define borrowed_island() NULL
#endif

/* Anew each time, so that a slow unwinder leaves the program time to run. */
static inline __attribute__((always_inline)) void set_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 300 } }, NULL);
}

TRACED void work(void)
{
	set_timer();
	while (taken < SAMPLES) {
		keeps_registers(1, 2);
		ends_with_a_call();
		borrows();
		jumps(leaf, 3);
		jumps(abs, 4);
	}
	sink = 0;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *is_whole)
{
	if (_Unwind_GetIP(context) - (_Unwind_Word)main >= 0x140)
		return _URC_NO_REASON;
	*(int *)is_whole = _Unwind_GetGR(context, 9) == MARK;
	return _URC_END_OF_STACK;
}

/* Compiled code has rules only for its body, so it is not unwound: that might crash. */
static void on_timer(int signal, siginfo_t *info, void *context)
{
	char *pc = (char *)((ucontext_t *)context)->uc_mcontext.arm_pc;
	struct dl_find_object module;

	(void)signal, (void)info;
	if (next_find_object(pc, &module) != 0 || (pc >= hooks_start && pc < hooks_end) ||
	    pc == island) {
		samples[taken].pc = pc;
		_Unwind_Backtrace(visit, &samples[taken].is_whole);
		taken++;
	}
	if (taken < SAMPLES)
		set_timer();
}

int main(int argc, char **argv)
{
	Dl_info libmcount;

	if (argc != 3)
		return 2;
	dladdr(dlsym(RTLD_DEFAULT, "__gnu_mcount_nc"), &libmcount);
	hooks_start = (char *)libmcount.dli_fbase + strtol(argv[1], NULL, 10);
	hooks_end = (char *)libmcount.dli_fbase + strtol(argv[2], NULL, 10);
	next_find_object = dlsym(dlopen("libc.so.6", RTLD_NOW), "_dl_find_object");

	island = borrowed_island();
	sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = on_timer, .sa_flags = SA_SIGINFO },
		  NULL);
	kept = MARK;
	work();
	for (int i = 0; i < SAMPLES; i++)
		printf("%p %s\n", samples[i].pc, samples[i].is_whole ? "whole" : "cut");
	return 0;
}
