#include <criterion/criterion.h>
#include <math.h>

#include "utils/base/statistics.h"
#include "utils/profile/compare/blame.h"
#include "utils/profile/compare/comparison.h"

#define FUNCTIONS 12
#define EDGES 30

Test(comparison, student_t_is_that_of_the_tables)
{
	cr_assert_float_eq(student_t(0.99, 1), 63.657, 0.001);
	cr_assert_float_eq(student_t(0.99, 2), 9.925, 0.001);
	cr_assert_float_eq(student_t(0.99, 5), 4.032, 0.001);
	cr_assert_float_eq(student_t(0.95, 30), 2.042, 0.001);
}

struct counted_edge {
	struct blame_edge ends;
	double before, after;
};

/* Each call of a function costs 1. */
static struct blame blame_calls(const struct counted_edge *edges, size_t count)
{
	struct blame_graph graph = { FUNCTIONS, .call_cost = 1 };
	double costs[FUNCTIONS] = { 0 }, before[EDGES], after[EDGES];

	for (size_t i = 0; i < count; i++) {
		VEC_PUSH(&graph.edges, edges[i].ends);
		before[i] = edges[i].before;
		after[i] = edges[i].after;
	}

	struct blame blame = blame_new(&graph, (struct blame_run){ costs, before },
				       (struct blame_run){ costs, after });

	VEC_FREE(&graph.edges);
	return blame;
}

Test(comparison, a_parser_that_is_called_twice_is_not_to_blame_for_its_recursion)
{
	enum { MAIN, EXPRESSION, TERM, FACTOR };
	const struct counted_edge edges[] = { { { NO_INDEX, MAIN }, 1, 1 },
					      { { FACTOR, EXPRESSION }, 99999, 199998 },
					      { { MAIN, EXPRESSION }, 1, 2 },
					      { { EXPRESSION, TERM }, 100000, 200000 },
					      { { TERM, FACTOR }, 300000, 600000 } };
	AUTO_BLAME struct blame blame = blame_calls(edges, COUNT_OF(edges));

	cr_assert_float_eq(blame.of_function[MAIN], 500000, 0.01);
}

Test(comparison, blame_passes_a_dispatcher_whose_new_calls_all_take_a_rare_way)
{
	enum { USUAL, CULPRIT, DISPATCH, COMMON, RARE };
	const struct counted_edge edges[] = { { { USUAL, DISPATCH }, 100000, 100000 },
					      { { CULPRIT, DISPATCH }, 0, 500 },
					      { { DISPATCH, COMMON }, 99990, 99990 },
					      { { DISPATCH, RARE }, 10, 510 } };
	AUTO_BLAME struct blame blame = blame_calls(edges, COUNT_OF(edges));

	cr_assert_float_eq(blame.of_function[CULPRIT], 1000, 0.01);
}

Test(comparison, the_blame_of_random_graphs_adds_up_to_their_change)
{
	unsigned seed = 20;

	for (int round = 0; round < 2000; round++) {
		struct blame_graph graph = { FUNCTIONS, .call_cost = round % 2 };
		double costs[2][FUNCTIONS], calls[2][EDGES], change = 0, sum = 0;

		for (size_t i = 0; i < FUNCTIONS; i++) {
			costs[0][i] = (double)(rand_r(&seed) % 1000);
			costs[1][i] = (double)(rand_r(&seed) % 1000);
			change += costs[1][i] - costs[0][i];
		}
		for (size_t i = 0; i < EDGES; i++) {
			uint32_t caller = (uint32_t)(rand_r(&seed) % (FUNCTIONS + 1)) - 1;

			VEC_PUSH(&graph.edges, { caller, (uint32_t)(rand_r(&seed) % FUNCTIONS) });
			calls[0][i] = (double)(rand_r(&seed) % 6);
			calls[1][i] = (double)(rand_r(&seed) % 6);
			change += graph.call_cost * (calls[1][i] - calls[0][i]);
		}

		AUTO_BLAME struct blame blame =
			blame_new(&graph, (struct blame_run){ costs[0], calls[0] },
				  (struct blame_run){ costs[1], calls[1] });

		for (size_t i = 0; i < FUNCTIONS; i++)
			sum += blame.of_function[i];
		cr_assert_float_eq(sum, change, 1e-6, "round %d", round);
		VEC_FREE(&graph.edges);
	}
}

struct named_calls {
	const char *name, *file;
	uint64_t calls;
};

static struct profile *profile_of(const char *build, const struct named_calls *functions)
{
	struct profile *profile = profile_new();
	uint32_t module =
		profile_add_module(profile, &(struct module){ .path = build, .identity = build });

	profile->contents = PROFILE_COUNTS;
	for (uint64_t i = 0; functions[i].name; i++) {
		struct function function = { module, 16, 16 * i, functions[i].name,
					     .file = functions[i].file };

		profile_add_stats(profile, profile_add_function(profile, &function),
				  &(struct function_stats){ .calls = functions[i].calls });
	}
	return profile;
}

/* The rows that changed, as "name change;". To free. */
static char *changes(const struct named_calls *old, const struct named_calls *new)
{
	AUTO(profile_free) struct profile *first = profile_of("01", old);
	AUTO(profile_free) struct profile *second = profile_of("02", new);
	AUTO(comparison_free) struct run_comparison *comparison = NULL;
	const struct comparison_input inputs[] = { { first, "old" }, { second, "new" } };
	char *text = copy_string("");

	cr_assert_null(comparison_new(inputs, 2, METRIC_BEST, DEMANGLE_SIMPLE, &comparison));
	VEC_FOR_EACH (row, &comparison->changed) {
		const struct compared_function *function = &comparison->functions.items[*row];
		AUTO_FREE char *earlier = text;

		text = format_string("%s%s %+g;", earlier, function->names->name,
				     measure_change(function->cost));
	}
	return text;
}

#define RUN(...) ((const struct named_calls[]){ __VA_ARGS__, { 0 } })

Test(comparison, the_suffixes_of_a_build_make_no_difference)
{
	AUTO_FREE char *text = changes(
		RUN({ "helper.llvm.11", "", 7 }, { "f.constprop.0", "a.c", 2 },
		    { "f.constprop.1", "a.c", 3 }, { "_ZL4utili.__uniq.7", "a.c", 4 },
		    { "_ZN3app3run17h0123456789abcdefE", "", 9 }, { "g.part.0.cold", "a.c", 1 }),
		RUN({ "helper.llvm.22", "", 7 }, { "f", "a.c", 5 }, { "util", "a.c", 4 },
		    { "_ZN3app3run17hfedcba9876543210E", "", 10 }, { "g.cold.1", "a.c", 1 }));

	cr_assert_str_eq(text, "app::run +1;");
}

Test(comparison, namesakes_are_parted_only_where_their_files_agree)
{
	AUTO_FREE char *parted = changes(RUN({ "work", "a.c", 1 }, { "work", "b.c", 10 }),
					 RUN({ "work", "a.c", 11 }));
	AUTO_FREE char *joined = changes(RUN({ "work", "a.c", 1 }, { "work", "b.c", 10 }),
					 RUN({ "work", "a.c", 1 }, { "work.llvm.5", "", 10 }));

	cr_assert_str_eq(parted, "work (a.c) +10;work (b.c) -10;");
	cr_assert_str_eq(joined, "");
}
