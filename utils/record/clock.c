#include "utils/record/clock.h"

#include <time.h>

#include "utils/base/file.h"

#include TRACER_MACHINE_HEADER

/* The kernel takes the counter off this list if it drifts, or differs between processors. */
static bool cycle_counter_is_trustworthy(void)
{
	static const char path[] =
		"/sys/devices/system/clocksource/clocksource0/available_clocksource";
	AUTO_VEC byte_vec sources = { 0 };
	AUTO(error_free) struct error *error = file_read(path, 64 * KIB, &sources);

	return !error && strstr((char *)sources.items, MACHINE_CYCLE_CLOCKSOURCE " ");
}

struct error *trace_clock_start(struct trace_clock *clock, enum clock_choice choice,
				bool is_emulated)
{
	static const int posix_clocks[] = {
		[CLOCK_CHOICE_MONO] = CLOCK_MONOTONIC,
		[CLOCK_CHOICE_MONO_RAW] = CLOCK_MONOTONIC_RAW,
		[CLOCK_CHOICE_BOOT] = CLOCK_BOOTTIME,
		[CLOCK_CHOICE_REALTIME] = CLOCK_REALTIME,
	};

	if (choice == CLOCK_CHOICE_CYCLES && is_emulated)
		return error_new(
			"an emulator's cycle counter is not this machine's; use --clock=mono");
	if (choice == CLOCK_CHOICE_AUTO && (is_emulated || !cycle_counter_is_trustworthy()))
		choice = CLOCK_CHOICE_MONO;
	if (choice >= CLOCK_CHOICE_MONO)
		*clock = (struct trace_clock){ SESSION_CLOCK_POSIX, posix_clocks[choice], { 0 } };
	else if (choice == CLOCK_CHOICE_NONE)
		*clock = (struct trace_clock){ SESSION_CLOCK_NONE, CLOCK_MONOTONIC, { 0 } };
	else
		*clock = (struct trace_clock){ SESSION_CLOCK_CYCLES, CLOCK_MONOTONIC, { 0 } };
	clock->first = trace_clock_point(clock);
	return NULL;
}

static uint64_t read_ns(const struct trace_clock *clock)
{
	struct timespec now;

	clock_gettime(clock->posix_clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t trace_clock_ticks(const struct trace_clock *clock)
{
	if (clock->kind == SESSION_CLOCK_CYCLES)
		return machine_cycles();
	return clock->kind == SESSION_CLOCK_POSIX ? read_ns(clock) : 0;
}

struct clock_point trace_clock_point(const struct trace_clock *clock)
{
	uint64_t narrowest = UINT64_MAX, now = read_ns(clock);
	struct clock_point point = { now, now };

	/* The tightest of a few tries, since an interrupt may fall between the reads. */
	for (int i = 0; i < 5 && clock->kind == SESSION_CLOCK_CYCLES; i++) {
		uint64_t before = machine_cycles(), ns = read_ns(clock);
		uint64_t width = machine_cycles() - before;

		if (width < narrowest) {
			narrowest = width;
			point = (struct clock_point){ before + width / 2, ns };
		}
	}
	return point;
}

double trace_clock_ticks_per_ns(const struct trace_clock *clock)
{
	struct clock_point now = trace_clock_point(clock);

	return (double)MAX(now.ticks - clock->first.ticks, 1) /
	       (double)MAX(now.ns - clock->first.ns, 1);
}
