#include <criterion/criterion.h>

#include "utils/optimise/order/algorithms.h"
#include "utils/optimise/order/pages.h"

static u32_vec (*const algorithms[])(const struct workload *) = {
	order_by_first_call, order_by_c3, order_by_cdsort, order_by_bp, order_automatically,
};

static struct workload *new_workload(size_t count, uint32_t size)
{
	struct workload *workload = NEW(struct workload);

	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&workload->units,
			 { .address = i * size, .size = size, .alignment = 16, .calls = 1 });
	return workload;
}

/* Unit 0 is 'a'. */
static void add_run(struct workload *workload, const char *letters, double weight)
{
	struct run run = { .weight = weight };

	for (; *letters; letters++)
		VEC_PUSH(&run.units, *letters - 'a');
	VEC_PUSH(&workload->runs, run);
}

static void add_call(struct workload *workload, uint32_t caller, uint32_t callee, uint64_t count)
{
	VEC_PUSH(&workload->calls,
		 { caller, callee, workload->units.items[caller].size / 2, count });
	workload->units.items[callee].calls += count;
}

static void assert_order(u32_vec order, const char *expected)
{
	AUTO_FREE char *letters = allocate_zeroed(order.count + 1, 1);

	for (size_t i = 0; i < order.count; i++)
		letters[i] = (char)('a' + order.items[i]);
	VEC_FREE(&order);
	cr_assert_str_eq(letters, expected);
}

static struct footprint footprint_of(const struct workload *workload, u32_vec order)
{
	AUTO_VEC placement list = { 0 };

	VEC_FOR_EACH (unit, &order)
		VEC_PUSH(&list, workload->units.items[*unit]);
	VEC_FREE(&order);
	return footprint_with(workload, &list);
}

Test(order, first_calls_merge_fairly)
{
	AUTO(workload_free) struct workload *workload = new_workload(7, 64);

	add_run(workload, "gace", 1);
	add_run(workload, "gbdf", 1);
	assert_order(order_by_first_call(workload), "gabcdef");
	workload->runs.items[1].weight = 10;
	assert_order(order_by_first_call(workload), "gbdface");
}

Test(order, a_callee_follows_its_heaviest_caller)
{
	AUTO(workload_free) struct workload *workload = new_workload(5, 256);

	add_call(workload, 4, 2, 100);
	add_call(workload, 2, 0, 1000);
	add_call(workload, 3, 0, 5);
	add_call(workload, 3, 1, 3);
	assert_order(order_by_c3(workload), "ecadb");
}

Test(order, one_small_run_keeps_its_first_call_order)
{
	AUTO(workload_free) struct workload *workload = new_workload(5, 256);

	add_run(workload, "dbeac", 1);
	add_call(workload, 3, 2, 100000);
	assert_order(order_automatically(workload), "dbeac");
}

Test(order, auto_gathers_the_hot_functions_of_a_long_run)
{
	AUTO(workload_free) struct workload *workload = new_workload(12, 4096);

	add_run(workload, "abcdefghijkl", 1);
	add_call(workload, 0, 2, 1000);
	add_call(workload, 2, 9, 1000);
	add_call(workload, 9, 5, 1000);
	assert_order(order_automatically(workload), "abdeghiklcjf");
}

Test(order, auto_gives_each_process_its_own_pages)
{
	AUTO(workload_free) struct workload *workload = new_workload(16, 1024);

	add_run(workload, "abcdefgh", 1);
	add_run(workload, "aibjckdl", 1);
	add_run(workload, "mnabopcd", 1);
	cr_assert_eq(footprint_packed(workload).each_run.pages, 2);
	cr_assert_eq(footprint_of(workload, order_automatically(workload)).each_run.pages, 2);
	cr_assert_gt(footprint_of(workload, order_by_first_call(workload)).each_run.pages, 3);
}

Test(order, what_is_not_listed_closes_up_behind_the_rest)
{
	AUTO(workload_free) struct workload *workload = new_workload(3, 2048);
	AUTO_VEC placement last = { 0 };

	workload->units.items[2].address = 1 * MIB;
	VEC_PUSH(&last, workload->units.items[2]);
	add_run(workload, "ac", 3);
	add_run(workload, "ab", 1);
	cr_assert_eq(footprint_today(workload).each_run.pages, 1.75);
	cr_assert_eq(footprint_today(workload).all_runs.windows, 2);
	cr_assert_eq(footprint_with(workload, &last).each_run.pages, 1.25);
	cr_assert_eq(footprint_with(workload, &last).all_runs.windows, 1);
}

static struct workload *random_workload(unsigned seed)
{
	size_t count = 1 + rand_r(&seed) % 600;
	struct workload *workload = new_workload(count, 16 << rand_r(&seed) % 10);

	for (size_t i = rand_r(&seed) % (4 * count); i > 0; i--) {
		uint32_t caller = rand_r(&seed) % count, callee = rand_r(&seed) % count;

		if (caller != callee)
			add_call(workload, caller, callee, 1ULL << rand_r(&seed) % 40);
	}
	for (int runs = rand_r(&seed) % 4 ? rand_r(&seed) % 9 : 300; runs > 0; runs--) {
		struct run run = { .weight = 1 + rand_r(&seed) % 3 };

		for (size_t unit = rand_r(&seed) % count; unit < count;
		     unit += 1 + rand_r(&seed) % 9)
			VEC_PUSH(&run.units, unit);
		VEC_PUSH(&workload->runs, run);
	}
	return workload;
}

Test(order, every_algorithm_lists_every_unit_once_and_repeats_itself)
{
	for (unsigned seed = 0; seed < 30; seed++) {
		AUTO(workload_free) struct workload *workload = random_workload(seed);

		for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
			AUTO_VEC u32_vec order = algorithms[i](workload);
			AUTO_VEC u32_vec again = algorithms[i](workload);
			AUTO_FREE bool *is_listed = NEW_ARRAY(bool, workload->units.count);
			size_t distinct = 0;

			VEC_FOR_EACH (unit, &order) {
				distinct += !is_listed[*unit];
				is_listed[*unit] = true;
			}
			cr_assert(order.count == distinct && distinct == workload->units.count,
				  "seed %u, algorithm %zu", seed, i);
			cr_assert_arr_eq(order.items, again.items, order.count * sizeof(uint32_t));
		}
	}
}
