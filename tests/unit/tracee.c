/* Borrowing the threads of a child that checks its own registers and system calls. */
#include "utils/record/target/tracee.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"

#define STACK_SIZE 0x10000

struct child {
	pid_t pid;
	int end; /* closing it ends the child */
};

/* At the same addresses in the child. */
static uint32_t gate;
static char frames[0x8000], stack[STACK_SIZE];

__attribute__((no_sanitize("address"))) static long give_answer(void)
{
	return 42;
}

static void *compute(void *unused)
{
	for (uint64_t i = 0, sum = 0;; sum += i++) {
		__asm__ volatile("" : "+r"(sum), "+r"(i));
		if (2 * sum != i * (i - 1))
			_exit(2);
	}
	return unused;
}

/* Its status is 0 if nothing disturbed it. */
static struct child start_child(bool minds_interruptions)
{
	struct epoll_event event = { .events = EPOLLIN };
	int ends[2], ready[2];
	pthread_t thread;
	sigset_t mask;

	if (!arch_of_host()->remote)
		cr_skip_test("this port cannot borrow threads");
	cr_assert(!pipe(ends) && !pipe(ready));
	pid_t pid = fork();

	if (pid) {
		close(ready[1]);
		cr_assert_eq(read(ready[0], &event, 1), 0);
		return (struct child){ pid, ends[1] };
	}
	int poller = epoll_create1(0);

	close(ends[1]);
	epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
	pthread_create(&thread, NULL, compute, NULL);
	close(ready[1]);
	while (epoll_wait(poller, &event, 1, -1) != 1) {
		if (minds_interruptions || errno != EINTR)
			_exit(3);
	}
	sigprocmask(SIG_BLOCK, NULL, &mask);
	_exit(sigismember(&mask, SIGUSR1) ? 4 : 0);
}

static int end_child(struct child child)
{
	int status;

	close(child.end);
	cr_assert_eq(waitpid(child.pid, &status, 0), child.pid);
	return status;
}

static bool borrow_threads(pid_t pid)
{
	AUTO(tracee_release) struct tracee *tracee = NULL;
	AUTO(error_free)
	struct error *error =
		tracee_stop(pid, arch_of_host()->remote, &(sleeper_vec){ 0 }, &tracee);
	AUTO_VEC u64_vec places = { 0 };
	int64_t answer = 0;

	return !error && TRACEE_SYSCALL(tracee, getpid, 0) == pid &&
	       tracee_park(tracee, (uintptr_t)frames, sizeof(frames), (uintptr_t)&gate, &places) &&
	       places.count == 2 &&
	       tracee_call(tracee, (uintptr_t)give_answer, (uintptr_t)stack + STACK_SIZE,
			   &answer) &&
	       answer == 42;
}

Test(tracee, leaves_no_trace, .timeout = 60)
{
	struct child child = start_child(true);

	for (int i = 0; i < 10; i++)
		cr_assert(borrow_threads(child.pid));
	cr_assert_eq(end_child(child), 0);
}

Test(tracee, threads_find_their_way_home_from_a_tracer_that_dies, .timeout = 60)
{
	struct child child = start_child(false);
	unsigned seed = 1;

	for (int i = 0; i < 20; i++) {
		pid_t tracer = fork();

		if (!tracer) {
			for (;;)
				borrow_threads(child.pid);
		}
		usleep(500 + (unsigned)rand_r(&seed) % 5000);
		kill(tracer, SIGKILL);
		waitpid(tracer, NULL, 0);
	}
	cr_assert_eq(end_child(child), 0);
}
