/*
 * Threads that enter system calls all the time, so that a stop finds them just inside one. The
 * calls of each differ only in their first argument. It answers each line with what went wrong.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECK(condition) ((condition) || printf("%s (errno %d)\n", #condition, errno))

static int sockets[2][2];
static atomic_uint rounds;

static void *send_in_turn(void *unused)
{
	static char block[1 << 15];

	for (int turn = 0;; turn = !turn) {
		block[sizeof(block) - 1] = (char)('a' + turn);
		CHECK(send(sockets[turn][0], block, sizeof(block), 0) == sizeof(block));
	}
	return unused;
}

static void *receive_in_turn(void *unused)
{
	static char block[1 << 15];

	for (int turn = 0;; turn = !turn, rounds++) {
		CHECK(recv(sockets[turn][1], block, sizeof(block), MSG_WAITALL) == sizeof(block));
		CHECK(block[sizeof(block) - 1] == 'a' + turn);
	}
	return unused;
}

static void *poll_in_turn(void *unused)
{
	const int pollers[] = { epoll_create1(0), epoll_create1(0) };
	struct epoll_event event;

	for (int turn = 0;; turn = !turn)
		CHECK(!epoll_wait(pollers[turn], &event, 1, 1));
	return unused;
}

int main(void)
{
	pthread_t thread;
	char byte;

	setvbuf(stdout, NULL, _IONBF, 0);
	for (int i = 0; i < 2; i++) {
		CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]));
		CHECK(!setsockopt(sockets[i][0], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)));
	}
	pthread_create(&thread, NULL, send_in_turn, NULL);
	pthread_create(&thread, NULL, receive_in_turn, NULL);
	pthread_create(&thread, NULL, poll_in_turn, NULL);
	do {
		for (unsigned start = rounds; rounds - start < 3;)
			usleep(100);
		puts("done");
	} while (read(STDIN_FILENO, &byte, 1) > 0);
	_exit(0);
}
