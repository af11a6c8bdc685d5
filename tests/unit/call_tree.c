/* The call tree and graph, against sums taken straight from seeded random events. */
#include <criterion/criterion.h>

#include "utils/profile/tree/builder.h"
#include "utils/profile/tree/call_graph.h"
#include "utils/profile/tree/reshape.h"
#include "utils/view/durations.h"

#define FUNCTIONS 40
#define ALL_DETAILS (DETAIL_SELF | DETAIL_EXTREMES | DETAIL_FIRST)

struct model {
	struct catalog *catalog;
	struct labels labels;
	struct call_tree *tree;
	struct call_totals expected[FUNCTIONS];
};

struct open_call {
	uint32_t function;
	uint64_t start_ns, callees_ns;
};

typedef VEC(struct event) event_vec;

/* Wanders down to `depth` and back. */
static void add_events(struct model *sample, unsigned *seed, size_t depth, event_vec *events)
{
	AUTO_VEC VEC(struct open_call) stack = { 0 };
	unsigned times_open[FUNCTIONS] = { 0 };
	uint64_t now = rand_r(seed);
	for (size_t step = 0; step < 20000 || stack.count; step++) {
		now += rand_r(seed) % 50;
		if (step < 20000 &&
		    (!stack.count || (stack.count < depth && rand_r(seed) % 5 < 3))) {
			uint32_t function = rand_r(seed) % (1 + rand_r(seed) % FUNCTIONS);
			VEC_PUSH(&stack, { function, now, 0 });
			VEC_PUSH(events, { now, function, EVENT_ENTER, 0 });
			times_open[function]++;
			continue;
		}
		struct open_call call = VEC_POP(&stack);
		struct call_totals *totals = &sample->expected[call.function];
		VEC_PUSH(events, { now, call.function, EVENT_EXIT, 0 });
		totals->calls++;
		totals->self_ns += now - call.start_ns - call.callees_ns;
		if (!--times_open[call.function])
			totals->total_ns += now - call.start_ns;
		if (stack.count)
			VEC_LAST(&stack).callees_ns += now - call.start_ns;
	}
}

static void sample_build_with(struct model *sample, unsigned seed, size_t depth, unsigned details,
			      int threads)
{
	*sample = (struct model){ .catalog = catalog_new(), .tree = call_tree_new(details) };
	for (uint32_t index = 0; index < FUNCTIONS; index++) {
		AUTO_FREE char *name = format_string("f%u", index);
		struct function function = {
			.module = NO_INDEX, .address = index, .name = name, .file = ""
		};
		catalog_add_arc(sample->catalog, &(struct arc){ .function = catalog_add_function(
									sample->catalog, &function),
								.caller_module = NO_INDEX });
	}
	catalog_add_task(sample->catalog, &(struct task){ .executable = NO_INDEX });
	AUTO(names_free) struct names *names = names_new(sample->catalog, DEMANGLE_NO);
	struct arc_labels arcs;
	arc_labels_init(&arcs, &sample->labels, sample->catalog, names);
	for (uint32_t arc = 0; arc < FUNCTIONS; arc++)
		cr_assert_eq(arc_label(&arcs, arc), arc);
	uint32_t root =
		call_tree_child(sample->tree, NO_NODE, labels_add_program(&sample->labels, "p"));

	for (int thread = 0; thread < threads; thread++) {
		AUTO_VEC event_vec events = { 0 };
		add_events(sample, &seed, depth, &events);
		struct event_sink *sink = call_tree_sink(sample->tree, root, 0, &arcs, 1);
		for (size_t at = 0, count = 0; at < events.count; at += count) {
			count = 1 + rand_r(&seed) % 300;
			count = MIN(count, events.count - at);
			sink->consume(sink,
				      &(struct event_batch){ events.items + at, count, NULL });
		}
		sink->finish(sink);
	}
	call_tree_finish(sample->tree);
	arc_labels_free(&arcs);
}

static void sample_build(struct model *sample, unsigned seed, size_t depth)
{
	sample_build_with(sample, seed, depth, ALL_DETAILS, 3);
}

static void sample_free(struct model *sample)
{
	call_tree_free(sample->tree);
	labels_free(&sample->labels);
	catalog_free(sample->catalog);
}

static void check_totals(const struct model *sample, const struct call_tree *tree)
{
	AUTO(call_graph_free) struct call_graph *graph = call_graph_of_tree(tree, FUNCTIONS + 1);
	cr_assert_arr_eq(graph->functions.items, sample->expected, sizeof(sample->expected));
}

Test(call_tree, keeps_each_functions_totals)
{
	for (unsigned seed = 1; seed <= 6; seed++) {
		struct model sample;
		sample_build(&sample, seed, seed * seed);
		check_totals(&sample, sample.tree);
		sample_free(&sample);
	}
}

Test(call_tree, siblings_are_distinct_and_in_order_of_first_call)
{
	struct model sample;
	sample_build(&sample, 7, 3);
	const struct call_node *nodes = sample.tree->nodes.items;
	VEC_FOR_EACH (parent, &sample.tree->nodes) {
		const uint64_t *first_ns = sample.tree->first_ns.items;
		uint64_t seen = 0, previous_ns = 0;
		bool is_right = true;
		for (uint32_t child = parent->first_child; child;
		     child = nodes[child].next_sibling) {
			is_right &= first_ns[child] >= previous_ns &&
				    !(seen >> nodes[child].label & 1) &&
				    &nodes[nodes[child].parent] == parent;
			previous_ns = first_ns[child];
			seen |= 1ULL << nodes[child].label;
		}
		cr_assert(is_right);
	}
	sample_free(&sample);
}

Test(call_tree, one_threads_tree_is_the_same_without_its_details)
{
	struct model bare, full;
	sample_build_with(&bare, 5, 6, 0, 1);
	sample_build_with(&full, 5, 6, ALL_DETAILS, 1);
	cr_assert_eq(bare.tree->nodes.count, full.tree->nodes.count);
	cr_assert_arr_eq(bare.tree->nodes.items, full.tree->nodes.items,
			 full.tree->nodes.count * sizeof(struct call_node));
	sample_free(&bare);
	sample_free(&full);
}

Test(call_tree, callees_of_a_function_add_up_to_its_total)
{
	struct model sample;
	sample_build(&sample, 8, 10);
	for (uint32_t label = 0; label < FUNCTIONS; label += 7) {
		AUTO_VEC u32_vec tops = { 0 };
		call_tree_find(sample.tree, call_tree_root(sample.tree), label, &tops);
		AUTO(call_tree_free)
		struct call_tree *below = call_tree_overlay(sample.tree, &tops);
		uint64_t self_ns = 0;
		VEC_FOR_EACH (ns, &below->self_ns)
			self_ns += *ns;
		cr_assert_eq(self_ns, sample.expected[label].total_ns);
	}
	sample_free(&sample);
}

Test(call_tree, folding_bounds_the_depth_and_keeps_the_totals)
{
	struct model sample;
	sample_build(&sample, 9, 3 * CALL_TREE_FOLD_DEPTH);
	AUTO(call_tree_free)
	struct call_tree *folded = call_tree_fold_recursion(sample.tree, FUNCTIONS + 1);
	cr_assert_not_null(folded);
	check_totals(&sample, folded);
	uint32_t deepest = 0;
	for (struct call_walk at = call_walk_from(folded, call_tree_root(folded)); at.node;
	     call_walk_next(&at))
		deepest = MAX(deepest, at.depth);
	cr_assert_leq(deepest, CALL_TREE_FOLD_DEPTH + FUNCTIONS + 1);
	sample_free(&sample);
}

Test(durations, cutoff_keeps_nearly_the_limit_and_never_more)
{
	AUTO_FREE struct durations *durations = NEW(struct durations);
	const uint64_t count = 100000;
	for (uint64_t ns = 0; ns < count; ns++)
		durations_add(durations, ns, 1);
	cr_assert_eq(durations_cutoff_ns(durations, count), 0);
	for (uint64_t limit = count - 1; limit > 10000; limit -= 997) {
		uint64_t cutoff_ns = durations_cutoff_ns(durations, limit);
		cr_assert_eq(durations_at_least(durations, cutoff_ns), count - cutoff_ns);
		cr_assert_geq(cutoff_ns, count - limit);
		cr_assert_leq(cutoff_ns, (count - limit) * 33 / 32);
	}
	durations_add(durations, UINT64_MAX, 1);
	cr_assert_eq(durations_cutoff_ns(durations, 0), UINT64_MAX);
}
