/* How many things can run at once. */
#pragma once

#include <sched.h>

/* The CPUs that this process may run on. */
static inline unsigned usable_cpus(void)
{
	cpu_set_t cpus;

	/* It fails only on a machine that has more than a set can hold. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}
