#include "utils/profile/compare/paths.h"

#include <math.h>

/* The shortest paths, where a call is as long as it is surprising among its callee's calls. */
uint32_t *comparison_main_callers(const struct run_comparison *comparison)
{
	size_t rows = comparison->functions.count;
	uint32_t *callers = NEW_ARRAY(uint32_t, rows);
	AUTO_FREE double *distances = NEW_ARRAY(double, rows);
	AUTO_VEC VEC(double) lengths = { 0 };

	memset(callers, 0xff, rows * sizeof(*callers));
	VEC_FOR_EACH (call, &comparison->calls) {
		struct measure all = comparison->functions.items[call->callee].calls;
		double share = (call->calls.before + call->calls.after) / (all.before + all.after);

		VEC_PUSH(&lengths, -log(fmin(share, 1)));
		distances[call->callee] = INFINITY;
	}
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (size_t i = 0; i < lengths.count; i++) {
			const struct compared_call *call = &comparison->calls.items[i];
			double distance = lengths.items[i] +
					  (call->caller == NO_INDEX ? 0 : distances[call->caller]);

			if (distance < distances[call->callee]) {
				distances[call->callee] = distance;
				callers[call->callee] = call->caller;
				has_changed = true;
			}
		}
	}
	return callers;
}

static struct path_cost *own_cost(struct compared_paths *paths, uint32_t node)
{
	VEC_RESIZE(&paths->own, paths->tree->nodes.count);
	return &paths->own.items[node];
}

static void add_main_paths(struct compared_paths *paths, const struct run_comparison *comparison,
			   uint32_t root)
{
	AUTO_FREE uint32_t *callers = comparison_main_callers(comparison);
	AUTO_FREE uint32_t *nodes = NEW_ARRAY(uint32_t, comparison->functions.count);
	AUTO_VEC u32_vec missing = { 0 };

	for (uint32_t row = 0; row < comparison->functions.count; row++) {
		struct measure cost = comparison->functions.items[row].cost;
		uint32_t above = row;

		for (; above != NO_INDEX && !nodes[above]; above = callers[above])
			VEC_PUSH(&missing, above);
		for (uint32_t node = above == NO_INDEX ? root : nodes[above]; missing.count;) {
			uint32_t next = VEC_POP(&missing);

			node = nodes[next] = call_tree_child(paths->tree, node, next);
		}
		*own_cost(paths, nodes[row]) = (struct path_cost){ cost.before, cost.after };
	}
}

/* A context knows only its calls, so a call site's time is divided by those. Unhooked code has
 * none. */
static double *times_per_call(const struct profile *profile)
{
	double *times = NEW_ARRAY(double, profile->calls.count);

	VEC_FOR_EACH (context, &profile->contexts)
		times[context->call] += (double)MAX(context->count, 1);
	for (size_t i = 0; i < profile->calls.count; i++)
		times[i] = (double)profile->calls.items[i].self / fmax(times[i], 1);
	return times;
}

static void add_contexts(struct compared_paths *paths, const struct run_comparison *comparison,
			 size_t input, uint32_t root)
{
	const struct profile *profile = comparison->inputs.items[input].profile;
	const uint32_t *row_of = comparison->join.row_of.items[input];
	size_t baselines = comparison_baselines(comparison);
	AUTO_VEC u32_vec nodes = { 0 };
	AUTO_FREE double *times = times_per_call(profile);

	VEC_FOR_EACH (context, &profile->contexts) {
		uint32_t parent = context->parent == NO_INDEX ? root : nodes.items[context->parent];
		uint32_t row = row_of[profile->calls.items[context->call].callee];
		double cost = comparison->metric == METRIC_CALLS ?
				      (double)context->count :
				      (double)MAX(context->count, 1) * times[context->call];

		VEC_PUSH(&nodes, call_tree_child(paths->tree, parent, row));
		if (input < baselines)
			own_cost(paths, VEC_LAST(&nodes))->before += cost / (double)baselines;
		else
			own_cost(paths, VEC_LAST(&nodes))->after += cost;
	}
}

static void sum_upwards(struct compared_paths *paths)
{
	struct call_node *nodes = paths->tree->nodes.items;

	VEC_RESIZE(&paths->own, paths->tree->nodes.count);
	VEC_APPEND(&paths->total, paths->own.items, paths->own.count);
	for (size_t node = paths->own.count - 1; node != NO_NODE; node--) {
		struct path_cost own = paths->own.items[node], *total = paths->total.items;
		uint32_t parent = nodes[node].parent;

		nodes[node].total_ns += (uint64_t)fmin(round(fmax(own.before, own.after)), 0x1p62);
		nodes[parent].total_ns += nodes[node].total_ns;
		total[parent].before += total[node].before;
		total[parent].after += total[node].after;
	}
}

struct compared_paths compared_paths_new(const struct run_comparison *comparison)
{
	struct compared_paths paths = { call_tree_new(0),
					.are_recorded = comparison->metric == METRIC_CALLS ||
							comparison->metric == METRIC_TIME };
	uint32_t root = call_tree_child(paths.tree, NO_NODE, (uint32_t)comparison->functions.count);

	VEC_FOR_EACH (input, &comparison->inputs)
		paths.are_recorded &= (input->profile->contents & PROFILE_CONTEXTS) != 0;
	for (size_t i = 0; paths.are_recorded && i < comparison->inputs.count; i++)
		add_contexts(&paths, comparison, i, root);
	if (!paths.are_recorded)
		add_main_paths(&paths, comparison, root);
	call_tree_finish(paths.tree);
	sum_upwards(&paths);
	return paths;
}

void compared_paths_free(struct compared_paths *paths)
{
	call_tree_free(paths->tree);
	VEC_FREE(&paths->own);
	VEC_FREE(&paths->total);
}
