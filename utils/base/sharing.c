#include "utils/base/sharing.h"

#include <pthread.h>

#include "utils/base/cpus.h"
#include "utils/base/vec.h"

struct job {
	void (*work)(void *shared);
	void *shared;
};

static void *help(void *argument)
{
	const struct job *job = argument;

	job->work(job->shared);
	return NULL;
}

void share_work(unsigned most, void (*work)(void *shared), void *shared)
{
	struct job job = { work, shared };
	AUTO_VEC VEC(pthread_t) helpers = { 0 };
	size_t wanted = most > 1 ? MIN(most, usable_cpus()) - 1 : 0;

	for (pthread_t thread;
	     helpers.count < wanted && !pthread_create(&thread, NULL, help, &job);)
		VEC_PUSH(&helpers, thread);
	work(shared);
	VEC_FOR_EACH (helper, &helpers)
		pthread_join(*helper, NULL);
}
