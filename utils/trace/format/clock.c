#include "utils/trace/format/clock.h"

/* 146 years. No time goes much past it, so none of the arithmetic overflows. */
#define FAR (1ULL << 62)
/* A double holds every whole number up to this. */
#define EXACT (1ULL << 52)

void clock_add_point(clock_points *points, struct clock_point point)
{
	if (point.ns < FAR && (!points->count || (point.ticks > VEC_LAST(points).ticks &&
						  point.ns > VEC_LAST(points).ns)))
		VEC_PUSH(points, point);
}

static double slope(struct clock_point from, struct clock_point to)
{
	return from.ticks == to.ticks ? 1 :
					(double)(to.ns - from.ns) / (double)(to.ticks - from.ticks);
}

/* How many ticks it takes to cover `ns`, but at most `limit`. */
static uint64_t ticks_in(uint64_t ns, double ns_per_tick, uint64_t limit)
{
	double ticks = (double)ns / ns_per_tick;

	return ticks < (double)MIN(limit, FAR) ? (uint64_t)ticks : MIN(limit, FAR);
}

/* Outside the points the line has the slope of the whole run, which is the best known. */
static struct clock_line line_before(struct clock_point first, double ns_per_tick, uint64_t ticks)
{
	uint64_t reach = ticks_in(MIN(first.ns, 3600 * NS_PER_S), ns_per_tick, first.ticks);
	uint64_t start = first.ticks - reach;
	uint64_t ns = first.ns - MIN((uint64_t)((double)reach * ns_per_tick), first.ns);

	if (ticks < start)
		return (struct clock_line){ ticks, ticks, ns, 0 };
	return (struct clock_line){ start, first.ticks - 1, ns, ns_per_tick };
}

static struct clock_line line_after(struct clock_point last, double ns_per_tick, uint64_t ticks)
{
	uint64_t end = last.ticks + ticks_in(FAR, ns_per_tick, UINT64_MAX - last.ticks);
	struct clock_line line = { last.ticks, end, last.ns, ns_per_tick };

	return ticks <= end ? line :
			      (struct clock_line){ ticks, ticks, clock_line_ns(&line, end), 0 };
}

struct clock_line clock_line_at(const clock_points *points, uint64_t ticks)
{
	if (!points->count) {
		uint64_t start = ALIGN_DOWN(ticks, EXACT);

		return (struct clock_line){ start, start + EXACT - 1, start, 1 };
	}
	const struct clock_point *low = points->items;
	const struct clock_point *high = &VEC_LAST(points);

	if (ticks < low->ticks)
		return line_before(*low, slope(*low, *high), ticks);
	if (ticks >= high->ticks)
		return line_after(*high, slope(*low, *high), ticks);
	while (high - low > 1) {
		const struct clock_point *middle = low + (high - low) / 2;

		*(middle->ticks <= ticks ? &low : &high) = middle;
	}
	if (high->ticks - low->ticks > FAR)
		return (struct clock_line){ ticks, ticks, low->ns, 0 };
	return (struct clock_line){ low->ticks, high->ticks - 1, low->ns, slope(*low, *high) };
}

uint64_t clock_ns(const clock_points *points, uint64_t ticks)
{
	struct clock_line line = clock_line_at(points, ticks);

	return clock_line_ns(&line, ticks);
}
