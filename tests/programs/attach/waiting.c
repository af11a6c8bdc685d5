/*
 * waiting CALL: the main thread waits in a system call that a line on stdin ends. It says "done"
 * before the call and after it.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECK(condition) ((condition) || printf("%s (errno %d)\n", #condition, errno))
#define TIMEOUT 1000 /* seconds */

static int ends[2];
static pthread_t waiter;

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

static void ignore(int number)
{
	(void)number;
}

static void *end_wait(void *call)
{
	union control control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ "cd", 2 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	CHECK(getchar() == '\n');
	if (strstr(call, "signal"))
		pthread_kill(waiter, SIGUSR1);
	else
		CHECK(sendmsg(ends[1], &message, 0) == 2);
	return NULL;
}

static void receive(void)
{
	char text[5] = "";
	union control control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ text, 4 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	CHECK(recvmsg(ends[0], &message, MSG_WAITALL) == 4 && !strcmp(text, "abcd"));
	CHECK(message.msg_controllen == sizeof(control) && control.header.cmsg_type == SCM_RIGHTS);
}

int main(int argc, char **argv)
{
	struct epoll_event event = { EPOLLIN };
	struct timespec timeout = { TIMEOUT };
	int poller = epoll_create1(0);
	pthread_t ender;
	sigset_t none;

	(void)argc;
	setvbuf(stdout, NULL, _IONBF, 0);
	sigemptyset(&none);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL);
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) &&
	      !epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event));
	if (!strcmp(argv[1], "message"))
		CHECK(write(ends[1], "ab", 2) == 2);
	waiter = pthread_self();
	pthread_create(&ender, NULL, end_wait, argv[1]);
	puts("done");
	if (!strcmp(argv[1], "message"))
		receive();
	else if (!strcmp(argv[1], "epoll"))
		CHECK(epoll_wait(poller, &event, 1, TIMEOUT * 1000) == 1);
	else if (!strcmp(argv[1], "epoll-signal"))
		CHECK(epoll_wait(poller, &event, 1, TIMEOUT * 1000) == -1 && errno == EINTR);
	else
		CHECK(sigtimedwait(&none, NULL, &timeout) == -1 && errno == EINTR);
	CHECK(timeout.tv_sec == TIMEOUT);
	pthread_join(ender, NULL);
	puts("done");
	return getchar() != EOF;
}
