/* Which clock stamps the events, and how its ticks relate to nanoseconds. */
#pragma once

#include "arch/arch.h"
#include "utils/protocol/session.h"
#include "utils/trace/format/format.h"

#define CLOCK_CHOICES "auto|cycles|none|mono|mono_raw|boot|realtime"
enum clock_choice {
	CLOCK_CHOICE_AUTO,
	CLOCK_CHOICE_CYCLES,
	CLOCK_CHOICE_NONE,
	CLOCK_CHOICE_MONO,
	CLOCK_CHOICE_MONO_RAW,
	CLOCK_CHOICE_BOOT,
	CLOCK_CHOICE_REALTIME,
};

struct trace_clock {
	enum session_clock kind;
	int posix_clock;
	struct clock_point first;
	bool awaits_guest; /* nothing is known of the ticks until trace_clock_follow_guest() */
	double guest_ticks_per_ns; /* not 0 if the ticks are an emulator's */
};

/* `emulated` is the program's architecture if an emulator runs it, else NULL. */
struct error *trace_clock_start(struct trace_clock *clock, enum clock_choice choice,
				const struct arch *emulated);
/* Works the emulator's counter out from this reading from now on. It may be empty. */
void trace_clock_follow_guest(struct trace_clock *clock, const struct counter_reading *reading);
uint64_t trace_clock_ns(const struct trace_clock *clock);
uint64_t trace_clock_ticks(const struct trace_clock *clock);
struct clock_point trace_clock_point(const struct trace_clock *clock);
/* Over all the time since the start. 1 if there is no clock. */
double trace_clock_ticks_per_ns(const struct trace_clock *clock);
