/* Which clock stamps the events, and how its ticks relate to nanoseconds. */
#pragma once

#include "utils/base/session.h"
#include "utils/base/vec.h"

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

struct clock_point {
	uint64_t ticks;
	uint64_t ns;
};

struct trace_clock {
	enum session_clock kind;
	int posix_clock;
	struct clock_point first;
};

struct error *trace_clock_start(struct trace_clock *clock, enum clock_choice choice,
				bool is_emulated);
uint64_t trace_clock_ticks(const struct trace_clock *clock);
struct clock_point trace_clock_point(const struct trace_clock *clock);
/* Over all the time since the start. 1 if there is no clock. */
double trace_clock_ticks_per_ns(const struct trace_clock *clock);
