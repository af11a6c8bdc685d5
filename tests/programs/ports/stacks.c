/* Reaches target() through frames that are hard to unwind. The argument chooses the way. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static int *volatile place;

KEPT void target(void)
{
	*place = 1;
}

KEPT int compare(const void *a, const void *b)
{
	target();
	return *(const int *)a - *(const int *)b;
}

KEPT void sorts(void)
{
	int numbers[] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), compare);
	USE(numbers);
}

/* Only its frame pointer leads past this. */
KEPT void grows(size_t size)
{
	char *room = alloca(size);

	USE(room);
	target();
	USE(room);
}

KEPT double keeps_floats(double a, double b)
{
	grows((size_t)a);
	return a * b + a;
}

KEPT void large(int count)
{
	volatile double result;
	char room[70000];

	USE(room);
	result = keeps_floats(count, count + 0.5);
	USE(&result);
}

KEPT void recurses(int depth)
{
	if (depth)
		recurses(depth - 1);
	else
		target();
	USE(depth);
}

KEPT void handler(int number)
{
	target();
	USE(number);
}

KEPT void raises(int flags)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	USE(raise(SIGUSR1));
}

KEPT void *thread(void *unused)
{
	sorts();
	return unused;
}

int main(int argc, char **argv)
{
	static int valid;
	pthread_t other;

	place = strchr(argv[1], '!') ? NULL : &valid;
	if (*argv[1] == 'q')
		sorts();
	if (*argv[1] == 'l')
		large(argc * 50);
	if (*argv[1] == 'r')
		recurses(argc * 100);
	if (*argv[1] == 's' || *argv[1] == 'i')
		raises(*argv[1] == 'i' ? SA_SIGINFO : 0);
	if (*argv[1] == 't' && !pthread_create(&other, NULL, thread, NULL))
		pthread_join(other, NULL);
	return !valid;
}
