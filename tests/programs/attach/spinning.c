/*
 * Threads that never make a system call, the main one among them, and check their registers. It
 * answers each line with "done" once each has gone on.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define CHECK(condition) \
	((condition) || (printf("wrong: %s\n", #condition), fflush(NULL), abort(), 0))

enum { THREADS = 2 };

static volatile unsigned rounds[THREADS];
static volatile int is_ending;

/* Whether every lane of a vector and of a predicate lasts through a short loop. */
static int keeps_scalable_registers(void)
{
	long wrong = 0;

#ifdef __aarch64__
	if (getauxval(AT_HWCAP) & HWCAP_SVE)
		__asm__ volatile(".arch_extension sve\n"
				 "index z7.d, #1, #1; ptrue p3.d; mov x9, #0x10000\n"
				 "1: subs x9, x9, #1; b.ne 1b\n"
				 "index z6.d, #1, #1; cmpeq p2.d, p3/z, z6.d, z7.d\n"
				 "cntp %0, p3, p2.d; decd %0"
				 : "=r"(wrong)
				 :
				 : "x9", "v6", "v7", "cc");
#endif
	return !wrong;
}

/* The choices become conditional instructions, which in Thumb code have state between them. */
static void compute(void)
{
	unsigned evens = 0, odds = 0, sum = 0;
	double half = 0;

	for (unsigned i = 0; i < 20000; i++) {
		__asm__ volatile("" : "+r"(i), "+r"(evens), "+r"(odds), "+r"(sum));
		if (i & 1)
			odds++;
		else
			evens += 2;
		sum += i;
		half += 0.5;
	}
	CHECK(evens == 20000 && odds == 10000 && sum == 199990000 && half == 10000);
}

static void *spin(void *index)
{
	static char rooms[THREADS][1 << 18];
	stack_t stack = { rooms[(long)index], 0, sizeof(*rooms) };
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	sigaltstack(&stack, NULL);
	for (; !is_ending; rounds[(long)index]++) {
		compute();
		CHECK(keeps_scalable_registers());
	}
	CHECK(!sigaltstack(NULL, &stack) && stack.ss_sp == rooms[(long)index]);
	CHECK(!pthread_sigmask(SIG_SETMASK, NULL, &mask) && sigismember(&mask, SIGUSR2) &&
	      !sigismember(&mask, SIGUSR1));
	return NULL;
}

static void *answer(void *unused)
{
	char line[64];

	do {
		for (int i = 0; i < THREADS; i++) {
			for (unsigned seen = rounds[i]; rounds[i] - seen < 2;)
				usleep(1000);
		}
	} while (write(STDOUT_FILENO, "done\n", 5) == 5 &&
		 read(STDIN_FILENO, line, sizeof(line)) > 0);
	is_ending = 1;
	return unused;
}

int main(void)
{
	pthread_t other, answerer;

	pthread_create(&other, NULL, spin, (void *)1);
	pthread_create(&answerer, NULL, answer, NULL);
	spin(0);
	return pthread_join(other, NULL);
}
