#include "utils/trace/format/clock.h"

/* 146 years. No time goes much past it, so none of the arithmetic overflows. */
#define FAR_NS (1ULL << 62)
/* Over this many ticks, fixed point errs by less than a nanosecond. */
#define LINE_TICKS (1U << 30)
/* A counter slower than this is no clock. */
#define SLOWEST_NS_PER_TICK 1e9

static double slope(struct clock_point from, struct clock_point to)
{
	if (from.ticks == to.ticks)
		return 1;
	return MIN((double)(to.ns - from.ns) / (double)(to.ticks - from.ticks),
		   SLOWEST_NS_PER_TICK);
}

void clock_add_point(clock_points *points, struct clock_point point)
{
	if (point.ns < FAR_NS && (!points->count || (point.ticks > VEC_LAST(points).ticks &&
						     point.ns > VEC_LAST(points).ns)))
		VEC_PUSH(points, point);
}

static uint64_t ns_in(uint64_t ticks, double ns_per_tick)
{
	return (uint64_t)MIN((double)ticks * ns_per_tick, (double)FAR_NS);
}

/* The short line around `ticks` of the long one that starts at `from` and holds to `last_ticks`. */
static struct clock_line cut_line(struct clock_point from, uint64_t last_ticks, double ns_per_tick,
				  uint64_t ticks)
{
	uint64_t length = (uint64_t)(LINE_TICKS / MAX(ns_per_tick, 1));
	uint64_t start = ticks - (ticks - from.ticks) % length;

	return (struct clock_line){
		.ticks = start,
		.last_ticks = start + MIN(length - 1, last_ticks - start),
		.ns = from.ns + ns_in(start - from.ticks, ns_per_tick),
		.ns_per_tick = (uint64_t)(ns_per_tick * (double)(1ULL << CLOCK_FRACTION_BITS)),
	};
}

/* Goes back an hour at most, since the further it goes, the more it errs. */
static struct clock_line line_before(struct clock_point first, double ns_per_tick, uint64_t ticks)
{
	double reach_ticks = (double)MIN(first.ns, 3600 * NS_PER_S) / ns_per_tick;
	uint64_t reach = MIN((uint64_t)MIN(reach_ticks, (double)FAR_NS), first.ticks);
	struct clock_point start = { first.ticks - reach,
				     first.ns - MIN(ns_in(reach, ns_per_tick), first.ns) };

	if (ticks < start.ticks)
		return (struct clock_line){ ticks, ticks, start.ns, 0 };
	return cut_line(start, first.ticks - 1, ns_per_tick, ticks);
}

struct clock_line clock_line_at(const clock_points *points, uint64_t ticks)
{
	if (!points->count) {
		uint64_t start = ALIGN_DOWN(ticks, LINE_TICKS);

		return (struct clock_line){ start, start + LINE_TICKS - 1, start,
					    1ULL << CLOCK_FRACTION_BITS };
	}
	const struct clock_point *low = points->items;
	const struct clock_point *high = &VEC_LAST(points);

	/* Outside the points, the slope of the whole run is the best known. */
	if (ticks < low->ticks)
		return line_before(*low, slope(*low, *high), ticks);
	if (ticks >= high->ticks)
		return cut_line(*high, UINT64_MAX, slope(*low, *high), ticks);
	while (high - low > 1) {
		const struct clock_point *middle = low + (high - low) / 2;

		*(middle->ticks <= ticks ? &low : &high) = middle;
	}
	return cut_line(*low, high->ticks - 1, slope(*low, *high), ticks);
}

uint64_t clock_ns(const clock_points *points, uint64_t ticks)
{
	struct clock_line line = clock_line_at(points, ticks);

	return clock_line_ns(&line, ticks);
}
