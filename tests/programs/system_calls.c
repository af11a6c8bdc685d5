/* System calls that fail, block, are interrupted and end threads, for -k. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAP_US 200000

static int ends[2];

static void open_absent(const char *path)
{
	open(path, O_RDONLY);
}

static void *feed(void *unused)
{
	prctl(PR_SET_NAME, "feeder");
	usleep(NAP_US);
	write(ends[1], "bytes", 5);
	return unused;
}

static void await_bytes(void)
{
	char buffer[16];

	read(ends[0], buffer, sizeof(buffer));
}

static void on_alarm(int unused)
{
	(void)unused;
	getppid();
}

static void await_alarm(void)
{
	signal(SIGALRM, on_alarm);
	ualarm(NAP_US, 0);
	pause();
}

static void spin(int count)
{
	while (count--)
		getuid();
}

/* With an argument, it waits for a line first. */
int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1)
		read(STDIN_FILENO, argv[1], 1);
	open_absent("/absent");
	pipe(ends);
	pthread_create(&thread, NULL, feed, NULL);
	await_bytes();
	pthread_join(thread, NULL);
	await_alarm();
	if (!fork()) {
		spin(1000);
		exit(0);
	}
	wait(NULL);
	return 0;
}
