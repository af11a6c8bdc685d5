// pthread_exit and cancellation run the destructors of every traced frame that they unwind.
// needs: landing-pads
// calls: main=1 worker=2 nest=10 release=10
// edges: worker>nest=2 nest>nest=8
// tasks: release=2
#include "hazard.h"
#include <pthread.h>

static int released;

TRACED void release(int level)
{
	released += level;
}

struct Guard {
	int level;
	~Guard()
	{
		release(level);
	}
};

TRACED void nest(int level, bool cancelled)
{
	Guard guard{ level };
	if (level < 5)
		nest(level + 1, cancelled);
	else if (!cancelled)
		pthread_exit(nullptr);
	for (;;)
		pause();
}

TRACED void *worker(void *cancelled)
{
	nest(1, cancelled != nullptr);
	return nullptr;
}

int main()
{
	for (int cancelled = 0; cancelled < 2; cancelled++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, nullptr, worker, cancelled ? &released : nullptr) ==
		      0);
		if (cancelled)
			pthread_cancel(thread);
		pthread_join(thread, nullptr);
		SAY("%d\n", released);
	}
}
