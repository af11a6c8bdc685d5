/* The numbers of `report`, on traces whose times are known. */
#include <criterion/criterion.h>

#include "tests/unit/call_text.h"
#include "tests/unit/trace_model.h"
#include "utils/profile/load.h"
#include "utils/profile/percentile.h"

TestSuite(summary, .init = enter_scratch_directory, .fini = leave_scratch_directory);

static void write_trace(const char *calls)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new();
	struct event_buffer events = { 0 };
	call_text_parse(calls, 1000, catalog, &events);
	catalog_add_task(catalog,
			 &(struct task){ .tid = 1, .pid = 1, .is_forked = true, .name = "prog" });
	write_events(model_open_writer(&(struct model){ .catalog = catalog }, "trace"), &events);
	event_buffer_free(&events);
}

static void add_trace(struct summary *summary, struct selection_options options,
		      struct summary_input input)
{
	AUTO(trace_close) struct trace *trace = NULL;
	cr_assert_null(trace_open("trace", TRACE_SCHEDULE_AS_CALLS, &trace));
	cr_assert_null(selection_new(trace, &options, SELECT_PLACEHOLDERS, &input.selection));
	input.weight = input.weight ?: 1;
	cr_assert_null(summary_add_trace(summary, &input, NULL));
	selection_free(input.selection);
}

static const struct summary_row *row(const struct summary *summary, const char *name)
{
	return &summary->rows.items[*string_map_find(&summary->row_of_name, name) - 1];
}

static const struct selection_options everything;
static const struct summary_input plain;

Test(summary, overloads_share_a_row_without_counting_time_twice)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	write_trace("_Z3addii{_Z3adddd=100 x{_Z3adddd=10}}");
	add_trace(&summary, everything, plain);
	const struct summary_row *add = row(&summary, "add");
	cr_expect_eq(add->calls, 3);
	cr_expect_eq(add->outermost_total, 117);
	cr_expect_eq(add->total.sum, 117 + 101 + 11);
	cr_expect_eq(add->self.sum, 115);
	cr_expect(add->total.min == 11 && add->total.max == 117);
	cr_expect(add->total.min_start == 1104 && add->total.max_start == 1000);
}

Test(summary, nor_does_a_profile_let_them_exceed_the_run)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(filter_rules_free) struct filter_rules *rules = NULL;
	write_trace("_Z3addii{_Z3adddd=100 x{_Z3addcc=10}}");
	cr_assert_null(
		profile_load(&(profile_input_vec){ &(struct profile_input){ "trace", 1 }, 1, 1 },
			     &(struct profile_load_options){ 0 }, &profile));
	cr_assert_null(filter_rules_new(&everything.filter, &rules));
	summary_add_profile(&summary, profile, rules, 0);
	cr_expect_eq(row(&summary, "add")->calls, 3);
	cr_expect_eq(row(&summary, "add")->outermost_total, 117);
}

Test(summary, only_short_calls_leave_their_time_to_the_caller)
{
	AUTO_SUMMARY struct summary by_depth = { 0 };
	AUTO_SUMMARY struct summary by_time = { 0 };
	write_trace("a{b=99 c=9}");
	add_trace(&by_depth, (struct selection_options){ .filter.depth = 1 }, plain);
	add_trace(&by_time, (struct selection_options){ .filter.min_time_ns = 50 }, plain);
	cr_expect_eq(row(&by_depth, "a")->self.sum, 3);
	cr_expect_eq(row(&by_time, "a")->self.sum, 13);
}

Test(summary, waiting_is_not_self_time_and_inheriting_is_no_call)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	write_trace("+a{@wait=99} a");
	add_trace(&summary, everything, plain);
	cr_expect_eq(row(&summary, "linux:schedule")->outermost_total, 100);
	cr_expect_eq(row(&summary, "a")->self.sum, 3);
	cr_expect_eq(row(&summary, "a")->calls, 1);
}

Test(summary, a_range_cuts_the_calls_at_its_ends)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	write_trace("a{b=100 c=100 d=100}");
	add_trace(&summary,
		  (struct selection_options){ .from = { true, true, 51 },
					      .to = { true, false, 1150 } },
		  plain);
	cr_expect_eq(row(&summary, "a")->outermost_total, 100);
	cr_expect_eq(row(&summary, "b")->outermost_total, 52);
	cr_expect(!summary_row_ran(row(&summary, "d")));
}

/* uftrace divides the deviation by the root of the count. */
Test(summary, deviation_does_not_shrink_with_more_calls)
{
	AUTO_SUMMARY struct summary summary = { .wants_deviation = true };
	write_trace("a=49 a=149 a=49 a=149");
	add_trace(&summary, everything, plain);
	add_trace(&summary, everything, (struct summary_input){ .weight = 24 });
	const struct summary_row *a = row(&summary, "a");
	cr_expect_eq(a->calls, 100);
	cr_expect_eq(a->outermost_total, 25 * 400);
	cr_expect_float_eq(time_spread_deviation(&a->total, a->timed_calls), 0.5, 1e-9);
}

Test(summary, a_hook_costs_the_callee_and_the_caller_half_each)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	write_trace("a=97{b=49 c=4}");
	add_trace(&summary, everything, (struct summary_input){ .hook_cost_ps = 20000 });
	cr_expect_eq(row(&summary, "a")->self.sum, 100 - 30);
	cr_expect_eq(row(&summary, "b")->self.sum, 50 - 10);
	cr_expect_eq(row(&summary, "c")->self.sum, 0);
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

Test(summary, percentiles_are_exact)
{
	static const uint32_t shares[] = { 500000, 900000, 999000 };
	for (unsigned short seed = 0; seed < 64; seed++) {
		unsigned short random[3] = { seed, 1, 2 };
		AUTO_VEC u64_vec times = { 0 };
		uint64_t base = seed % 4 ? 1ULL << (seed - 1) : 0;
		for (long count = 1 + nrand48(random) % (seed % 3 ? 6000 : 4); count--;) {
			uint64_t bits = (uint64_t)nrand48(random) << 31 | nrand48(random);
			VEC_PUSH(&times, base + (bits >> (seed % 2 ? 68 - MAX(seed, 5) :
								     nrand48(random) % 62)));
		}
		AUTO(percentile_search_free)
		struct percentile_search *search = percentile_search_new(shares, COUNT_OF(shares));
		struct call_observer *observer = percentile_search_observer(search);
		do
			VEC_FOR_EACH (time, &times)
				observer->observe(observer,
						  &(struct timed_call){ .row = 2, .total = *time },
						  1);
		while (percentile_search_continues(search));
		VEC_SORT(&times, compare_times);
		for (size_t i = 0; i < COUNT_OF(shares); i++) {
			size_t rank = ((uint64_t)times.count * shares[i] + 999999) / 1000000;
			cr_expect_eq(percentile_search_result(search, 2, i), times.items[rank - 1],
				     "seed %d", seed);
		}
	}
}
