/*
 * A small call tree with shared callees, recursion and one slow call. With an argument it also
 * starts a thread, and a child that runs the program again.
 */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

void leaf(void)
{
	for (int i = 0; i < 200; i++)
		sink = i;
}

void deep(void)
{
	leaf();
}

void slow(void)
{
	usleep(20000);
}

void rec(int levels)
{
	if (levels)
		rec(levels - 1);
	leaf();
}

void mid(void)
{
	deep();
	slow();
}

int top(int number, const char *text)
{
	leaf();
	mid();
	return number + (text ? 2 : 0);
}

void side(void)
{
	deep();
	rec(2);
}

void *worker(void *argument)
{
	side();
	return argument;
}

int main(int argc, char **argv)
{
	top(1, "back\\slash \"quoted\"");
	side();
	if (argc > 1) {
		pthread_t thread;
		pthread_create(&thread, NULL, worker, NULL);
		pthread_join(thread, NULL);
		if (!fork()) {
			deep();
			execl(argv[0], argv[0], (char *)NULL);
		}
		wait(NULL);
	}
	return 0;
}
