#include "libmcount/generations.h"

#include <sys/mman.h>

#include "libmcount/clock.h"

struct generations generations;

void generations_advance(void)
{
	/* Not wiped, so that a child's differs from what its thread had in the parent. */
	static _Atomic uint32_t count;
	uint32_t next = -++count;

	if (clock_kind == SESSION_CLOCK_CYCLES)
		generations.cycles = next;
	generations.current = next;
}

void generations_wipe_at_fork(void)
{
	SYSCALL(madvise, &generations, sizeof(generations), MADV_WIPEONFORK);
}

void generations_wipe(void)
{
	generations.current = generations.cycles = generations.process = 0;
	generations.fork_gate = generations.blocking_threads = generations.changing_threads = 0;
}
