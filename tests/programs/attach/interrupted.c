/*
 * interrupted CASE CALL: the main thread waits in a system call, and has to see of it just what a
 * signal would have caused. It says "done" before the call and after it.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) || printf("%s (errno %d)\n", #condition, errno))

static char bytes[1 << 20];
static volatile sig_atomic_t signals;

static void count(int number)
{
	(void)number;
	signals++;
}

/* The signal is blocked until the handler has returned, so the process stops right there. */
static void stop_on_return(int number)
{
	count(number);
	raise(SIGTSTP);
}

static void handle(void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaddset(&action.sa_mask, SIGTSTP);
	sigaction(SIGIO, &action, NULL);
}

/* A tracer writes to the memory only while it holds the process. */
static void signal_during_pause(void)
{
	int watcher = inotify_init();

	CHECK(inotify_add_watch(watcher, "/proc/self/mem", IN_MODIFY | IN_ONESHOT) >= 0);
	CHECK(!fcntl(watcher, F_SETOWN, getpid()) && !fcntl(watcher, F_SETFL, O_ASYNC));
}

static void await_interruption(const char *call)
{
	struct epoll_event event;
	struct timespec left;
	int poller = epoll_create1(0), ends[2];

	CHECK(!pipe(ends));
	puts("done");
	if (!strcmp(call, "read"))
		CHECK(read(ends[0], bytes, 1) < 0 && errno == EINTR);
	else if (!strcmp(call, "epoll"))
		CHECK(epoll_wait(poller, &event, 1, -1) < 0 && errno == EINTR);
	else if (!strcmp(call, "write"))
		CHECK(write(ends[1], bytes, sizeof(bytes)) == fcntl(ends[1], F_GETPIPE_SZ));
	else if (!strcmp(call, "restarted"))
		CHECK(read(STDIN_FILENO, bytes, sizeof(bytes)) > 0);
	else if (nanosleep(&(struct timespec){ .tv_sec = 1000 }, &left) && !strcmp(call, "timed"))
		fprintf(stderr, "%ld.%09ld\n", (long)left.tv_sec, left.tv_nsec);
}

int main(int argc, char **argv)
{
	static char room[1 << 18];
	int status;

	(void)argc;
	setvbuf(stdout, NULL, _IONBF, 0);
	sigaltstack(&(stack_t){ room, 0, sizeof(room) }, NULL);
	handle(count, strcmp(argv[2], "restarted") ? 0 : SA_RESTART);
	if (!strcmp(argv[1], "pause")) {
		signal_during_pause();
	} else if (strcmp(argv[1], "plain") != 0) {
		/* Only a group with a parent in its session can be stopped so. */
		if (fork())
			return wait(&status) < 0 || status;
		setpgid(0, 0);
		handle(stop_on_return, strcmp(argv[1], "alternate") ? 0 : SA_ONSTACK);
	}
	await_interruption(argv[2]);
	CHECK(signals);
	puts("done");
	return (int)read(STDIN_FILENO, bytes, 1);
}
