#include "libmcount/clock.h"

#include "libmcount/access.h"
#include "libmcount/lookup.h"

uint32_t clock_kind;
static int posix_clock;
/* The vDSO, unlike libc, is sure to leave the vector registers alone. */
static int (*vdso_clock_gettime)(int clock, long time[2]);

static uint64_t read_posix_clock(void)
{
	long time[2] = { 0 };

	if (vdso_clock_gettime)
		vdso_clock_gettime(posix_clock, time);
	else
		SYSCALL(clock_gettime, posix_clock, time);
	return (uint64_t)time[0] * NS_PER_S + (uint64_t)time[1];
}

static void report_counter(struct counter_reading *reading)
{
	uint64_t narrowest = UINT64_MAX;

	/* The tightest of a few tries, since translation or a pre-emption may fall between the
	 * reads. */
	for (int i = 0; i < 5; i++) {
		uint64_t before = read_posix_clock(), ticks = machine_cycles();
		uint64_t width = read_posix_clock() - before;

		if (width < narrowest) {
			narrowest = width;
			reading->ns = before + width / 2;
			reading->ticks = ticks;
		}
	}
	/* Releases the reading to the recorder. */
	reading->ticks_per_second = machine_cycles_per_second();
}

void clock_start(void)
{
	clock_kind = session->clock;
	posix_clock = session->posix_clock;
	if (clock_kind == SESSION_CLOCK_POSIX)
		vdso_clock_gettime = lookup_in_vdso(MACHINE_VDSO_CLOCK_GETTIME);
	if (clock_kind == SESSION_CLOCK_CYCLES && session->is_emulated && !session->process_count)
		report_counter(&session->guest_counter);
}

uint64_t clock_read(void)
{
	if (clock_kind == SESSION_CLOCK_POSIX)
		return read_posix_clock();
	return clock_kind == SESSION_CLOCK_CYCLES ? machine_cycles() : 0;
}
