/* Takes a free mutex 50M times. */
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* glibc leaves out the atomic instructions until there has been a second thread. */
static void *work(void *unused)
{
	for (int i = 0; i < 50000000; i++) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	return pthread_join(thread, NULL);
}
