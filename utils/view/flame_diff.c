/* A frame is as wide as the larger of its two costs, so that code that is gone still shows. */
#include "utils/view/flame_diff.h"

#include <math.h>

#include "utils/profile/compare/amounts.h"
#include "utils/profile/compare/paths.h"
#include "utils/view/flame.h"

#define NEUTRAL 0xe8
#define DEEPEST 0x50

struct diff_painter {
	struct flame_painter painter;
	const struct run_comparison *comparison;
	const struct compared_paths *paths;
	double greatest_change; /* in a frame's own cost */
};

static double change_of(struct path_cost cost)
{
	return cost.after - cost.before;
}

/* By the square root, so that small changes show beside a great one. */
static uint32_t color_of(double change, double greatest)
{
	uint32_t pale = NEUTRAL - (uint32_t)((NEUTRAL - DEEPEST) * sqrt(fabs(change) / greatest));

	return change > 0 ? 0xff0000 + pale * 0x000101 :
	       change < 0 ? 0x0000ff + pale * 0x010100 :
			    NEUTRAL * 0x010101;
}

static struct flame_frame paint(const struct flame_painter *painter, uint32_t node)
{
	const struct diff_painter *self = CONTAINER_OF(painter, struct diff_painter, painter);
	const struct function_join *join = &self->comparison->join;
	enum metric metric = self->comparison->metric;
	uint32_t row = self->paths->tree->nodes.items[node].label;
	struct path_cost total = self->paths->total.items[node];
	double own_change = change_of(self->paths->own.items[node]);

	return (struct flame_frame){
		row < join->rows.count ? join->rows.items[row].name : "all",
		format_string("%s -> %s, %s; own: %s", amount_text(metric, total.before).text,
			      amount_text(metric, total.after).text,
			      percent_text(change_of(total), total.before).text,
			      change_text(metric, own_change).text),
		color_of(own_change, self->greatest_change)
	};
}

void flame_diff_write(const struct run_comparison *comparison, FILE *out)
{
	AUTO_PATHS struct compared_paths paths = compared_paths_new(comparison);
	struct diff_painter painter = { { paint }, comparison, &paths, 1 };
	AUTO_FREE char *title = format_string(
		"Change in %s: red is more, blue is less%s", metric_name(comparison->metric),
		paths.are_recorded ? "" : "; each function is on its main caller");

	VEC_FOR_EACH (own, &paths.own)
		painter.greatest_change = fmax(painter.greatest_change, fabs(change_of(*own)));
	flame_write(paths.tree, title, &painter.painter, out);
}
