#include "libmcount/clock.h"

#include "libmcount/lookup.h"
#include "libmcount/recorder.h"

uint32_t clock_kind;
static int posix_clock;
/* The vDSO, unlike libc, is sure to leave the vector registers alone. */
static int (*vdso_clock_gettime)(int clock, long time[2]);

void clock_start(void)
{
	clock_kind = session->clock;
	posix_clock = session->posix_clock;
	if (clock_kind == SESSION_CLOCK_POSIX)
		vdso_clock_gettime = lookup_in("linux-vdso", MACHINE_VDSO_CLOCK_GETTIME);
}

uint64_t clock_read(void)
{
	long time[2] = { 0 };

	if (clock_kind != SESSION_CLOCK_POSIX)
		return clock_kind == SESSION_CLOCK_CYCLES ? machine_cycles() : 0;
	if (vdso_clock_gettime)
		vdso_clock_gettime(posix_clock, time);
	else
		SYSCALL(clock_gettime, posix_clock, time);
	return (uint64_t)time[0] * NS_PER_S + (uint64_t)time[1];
}
