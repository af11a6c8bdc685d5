/*
 * A second thread or process comes into counted code by the way that the argument names, and races
 * with the first. With -DLIBRARY this is the library, not counted, that hides how.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

long fork_unseen(void);
void *resume_fiber(void *fiber);

#ifdef LIBRARY
long fork_unseen(void)
{
	long result = SYS_fork;

	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
	return result;
}

void *resume_fiber(void *fiber)
{
	setcontext(fiber);
	return NULL;
}
#else
#define TURNS 2000000

static struct {
	atomic_int started, ended;
} * racers;
static ucontext_t fiber, outside;
static char stack[1 << 16];

__attribute__((noipa)) static void turn(void)
{
}

/* The atomic code is mapped as shared: once as the spare, and once more when it is in use. */
static void say_how_it_counts(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int shared = 0;

	while (fgets(line, sizeof(line), maps))
		shared += strstr(line, "r-xs") && strstr(line, "tracer-plan");
	(void)!write(STDOUT_FILENO, shared == 1 ? "alone " : "atomic ", shared == 1 ? 6 : 7);
	fclose(maps);
}

__attribute__((noipa)) static int race(void *is_stranger)
{
	static void (*const volatile pointer)(void) = turn;

	if (is_stranger)
		say_how_it_counts();
	for (racers->started++; racers->started < 2;)
		;
	for (int i = 0; i < TURNS; i++) {
		turn();
		pointer();
	}
	racers->ended++;
	return 0;
}

static void on_timer(union sigval value)
{
	race(value.sival_ptr);
}

static void in_fiber(void)
{
	swapcontext(&fiber, &outside);
	race(&fiber);
	pause();
}

/* Its caller sees a direct call of counted code. */
__attribute__((noipa)) static long fork_by_tail_call(void)
{
	return fork_unseen();
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 1];
	pthread_t thread;
	timer_t timer;

	racers = mmap(NULL, sizeof(*racers), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	say_how_it_counts();
	if (!strcmp(way, "fork") && !fork_by_tail_call())
		_exit(race(&thread));
	if (!strcmp(way, "clone"))
		clone(race, stack + sizeof(stack), CLONE_VM | SIGCHLD, &thread);
	if (!strcmp(way, "timer")) {
		timer_create(CLOCK_MONOTONIC,
			     &(struct sigevent){ .sigev_notify = SIGEV_THREAD,
						 .sigev_notify_function = on_timer,
						 .sigev_value.sival_ptr = &thread },
			     &timer);
		timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL);
	}
	if (!strcmp(way, "fiber")) {
		getcontext(&fiber);
		fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
		makecontext(&fiber, in_fiber, 0);
		swapcontext(&outside, &fiber);
		pthread_create(&thread, NULL, resume_fiber, &fiber);
	}
	race(NULL);
	while (racers->ended < 2)
		sched_yield();
	wait(NULL);
	return 0;
}
#endif
