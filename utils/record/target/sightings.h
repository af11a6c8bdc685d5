/*
 * A look at a thread's system call just before the thread is interrupted. On AArch64 the result
 * replaces the first argument, and a newer kernel shows that argument to no one afterwards.
 */
#pragma once

#include <sched.h>

#include "arch/remote.h"

struct sighting {
	pid_t tid;
	uint64_t number, arguments[6], sp, pc; /* as /proc has them */
	long waits, writes; /* that the thread had finished or begun by then, or -1 */
};

/* Starts as zeroes. */
struct sightings {
	VEC(struct sighting) list;
	uint64_t end_ns; /* of the wait for running threads to block */
	cpu_set_t own_processors; /* empty unless the caller has been moved */
};

/* The thread has to be interrupted at once. This may move the calling thread to its processor. */
void sightings_add(struct sightings *sightings, pid_t tid);
/* NULL unless it was seen blocked in the call that it has now returned from. */
const struct sighting *sightings_find(const struct sightings *sightings, pid_t tid,
				      const struct remote_ops *ops,
				      const struct remote_registers *registers);
/* False if a loop has shown signs of going on to the same call with another descriptor. */
bool sighting_is_of_last_call(const struct sighting *seen);
/* Moves the calling thread back, and forgets them. */
void sightings_end(struct sightings *sightings);
