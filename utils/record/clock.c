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
				const struct arch *emulated)
{
	static const int posix_clocks[] = {
		[CLOCK_CHOICE_MONO] = CLOCK_MONOTONIC,
		[CLOCK_CHOICE_MONO_RAW] = CLOCK_MONOTONIC_RAW,
		[CLOCK_CHOICE_BOOT] = CLOCK_BOOTTIME,
		[CLOCK_CHOICE_REALTIME] = CLOCK_REALTIME,
	};

	bool has_counter = emulated ? emulated->states_cycle_rate : *MACHINE_CYCLE_CLOCKSOURCE;

	if (choice == CLOCK_CHOICE_CYCLES && !has_counter)
		return error_new("%s%s has no cycle counter that tracer can use; use --clock=mono",
				 emulated ? "emulated " : "",
				 emulated ? emulated->name : TRACER_ARCH);
	if (choice == CLOCK_CHOICE_AUTO)
		choice = has_counter && (emulated || cycle_counter_is_trustworthy()) ?
				 CLOCK_CHOICE_CYCLES :
				 CLOCK_CHOICE_MONO;
	*clock =
		(struct trace_clock){ .kind = SESSION_CLOCK_POSIX, .posix_clock = CLOCK_MONOTONIC };
	if (choice >= CLOCK_CHOICE_MONO)
		clock->posix_clock = posix_clocks[choice];
	else
		clock->kind =
			choice == CLOCK_CHOICE_NONE ? SESSION_CLOCK_NONE : SESSION_CLOCK_CYCLES;
	clock->awaits_guest = emulated && clock->kind == SESSION_CLOCK_CYCLES;
	clock->first = trace_clock_point(clock);
	return NULL;
}

uint64_t trace_clock_ns(const struct trace_clock *clock)
{
	struct timespec now;

	clock_gettime(clock->posix_clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void trace_clock_follow_guest(struct trace_clock *clock, const struct counter_reading *reading)
{
	/* Acquires the rest of the reading. */
	uint32_t rate = reading->ticks_per_second;

	clock->awaits_guest = false;
	clock->guest_ticks_per_ns = rate ? (double)rate / NS_PER_S : 1;
	clock->first = (struct clock_point){ reading->ticks, reading->ns };
}

static uint64_t guest_ticks_at(const struct trace_clock *clock, uint64_t ns)
{
	return clock->first.ticks +
	       (uint64_t)((double)(ns - MIN(ns, clock->first.ns)) * clock->guest_ticks_per_ns);
}

uint64_t trace_clock_ticks(const struct trace_clock *clock)
{
	if (clock->guest_ticks_per_ns > 0)
		return guest_ticks_at(clock, trace_clock_ns(clock));
	if (clock->kind == SESSION_CLOCK_CYCLES)
		return machine_cycles();
	return clock->kind == SESSION_CLOCK_POSIX ? trace_clock_ns(clock) : 0;
}

struct clock_point trace_clock_point(const struct trace_clock *clock)
{
	uint64_t narrowest = UINT64_MAX, now = trace_clock_ns(clock);
	struct clock_point point = { now, now };

	if (clock->guest_ticks_per_ns > 0)
		return (struct clock_point){ guest_ticks_at(clock, now), now };
	/* The tightest of a few tries, since an interrupt may fall between the reads. */
	for (int i = 0; i < 5 && clock->kind == SESSION_CLOCK_CYCLES; i++) {
		uint64_t before = machine_cycles(), ns = trace_clock_ns(clock);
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
	if (clock->guest_ticks_per_ns > 0)
		return clock->guest_ticks_per_ns;

	struct clock_point now = trace_clock_point(clock);

	return (double)MAX(now.ticks - clock->first.ticks, 1) /
	       (double)MAX(now.ns - clock->first.ns, 1);
}
