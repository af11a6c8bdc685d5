// AddressSanitizer starts, keeps up with longjmp and threads, and finds nothing wrong.
// needs: native loader
// flags: -fsanitize=address
// calls: main=1 worker=1 fill=100 give_up=1
// edges: worker>fill=100 main>give_up=1
#include "hazard.h"
#include <pthread.h>
#include <setjmp.h>

static jmp_buf escape;

TRACED int fill(int size)
{
	char *block = calloc(size, 1);
	EFFECT();
	int last = (unsigned char)block[size - 1];
	free(block);
	return last + size;
}

TRACED void *worker(void *total)
{
	for (int size = 1; size <= 100; size++)
		*(int *)total += fill(size);
	return NULL;
}

TRACED void give_up(void)
{
	longjmp(escape, 1);
}

int main(void)
{
	static int total;
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, worker, &total) == 0);
	pthread_join(thread, NULL);
	if (setjmp(escape) == 0)
		give_up();
	SAY("%d\n", total);
}
