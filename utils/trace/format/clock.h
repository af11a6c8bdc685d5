/* Turns the recorder's ticks into nanoseconds, along straight lines between its clock points. */
#pragma once

#include "utils/base/vec.h"
#include "utils/trace/format/format.h"

#define CLOCK_FRACTION_BITS 32

/* With no points, ticks are left as they are. */
typedef VEC(struct clock_point) clock_points;

/* Holds from `ticks` to `last_ticks`, both included: so few that 64-bit fixed point will do. */
struct clock_line {
	uint64_t ticks;
	uint64_t last_ticks;
	uint64_t ns;
	uint64_t ns_per_tick; /* shifted left by CLOCK_FRACTION_BITS */
};

/* Ignores a point that does not come after the last. */
void clock_add_point(clock_points *points, struct clock_point point);
struct clock_line clock_line_at(const clock_points *points, uint64_t ticks);
uint64_t clock_ns(const clock_points *points, uint64_t ticks);

static inline uint64_t clock_line_ns(const struct clock_line *line, uint64_t ticks)
{
	return line->ns + ((ticks - line->ticks) * line->ns_per_tick >> CLOCK_FRACTION_BITS);
}
