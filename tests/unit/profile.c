#include <criterion/criterion.h>

#include "utils/profile/builder.h"
#include "utils/profile/match.h"
#include "utils/profile/stem.h"
#include "utils/profile/store.h"

enum { FUNCTIONS = 40 };

/* Function i is named "f<i>", lies at 0x1000 * (i + 1), and is reached by arc i. */
static struct catalog *new_catalog(const char *path, size_t function_count)
{
	struct catalog *catalog = catalog_new();

	catalog_add_module(
		catalog, &(struct module){ .path = path, .identity = "ab", .is_executable = true });
	for (size_t i = 0; i < function_count; i++) {
		AUTO_FREE char *name = format_string("f%zu", i);

		catalog_add_function(catalog, &(struct function){ .address = 0x1000 * (i + 1),
								  .size = 64,
								  .name = name });
		catalog_add_arc(catalog,
				&(struct arc){ .function = i, .return_address = 0x10 + i });
	}
	return catalog;
}

static void add_task(struct catalog *catalog, int tid, int pid, int forked_from)
{
	catalog_add_task(catalog, &(struct task){ .tid = tid,
						  .pid = pid,
						  .process = pid,
						  .parent_pid = forked_from,
						  .is_forked = forked_from });
}

/* "10>0 20>1 30<1": a time, then > to enter, < to leave or ^ to inherit, then an arc. */
static void play(struct profile_builder *builder, uint32_t task, const char *script)
{
	struct event_sink *sink = profile_builder_task_sink(builder, task);

	for (char *rest = (char *)script; *rest;) {
		struct event event = { .time = strtoull(rest, &rest, 10) };

		event.kind = *rest == '>' ? EVENT_ENTER : *rest == '^' ? EVENT_INHERIT : EVENT_EXIT;
		event.arc = strtoul(rest + 1, &rest, 10);
		sink->consume(sink, &(struct event_batch){ .events = &event, .count = 1 });
	}
	sink->finish(sink);
}

static const unsigned everything =
	PROFILE_COUNTS | PROFILE_TIMES | PROFILE_CALLS | PROFILE_SEQUENCES;

static struct profile *profile_of(struct catalog *catalog, unsigned contents,
				  const char *const *scripts)
{
	AUTO(profile_builder_free)
	struct profile_builder *builder = profile_builder_new(catalog, contents);

	for (size_t i = 0; i < catalog->tasks.count; i++)
		play(builder, i, scripts[i]);
	return profile_builder_snapshot(builder, 1);
}

Test(profile, recursion_counts_once_in_the_total)
{
	AUTO(catalog_free) struct catalog *catalog = new_catalog("p", 2);

	add_task(catalog, 1, 1, 0);
	AUTO(profile_free)
	struct profile *profile = profile_of(catalog, everything,
					     (const char *[]){ "0>0 10>1 20>1 25<1 40<1 100<0" });
	const struct function_stats *stats = &profile->stats.items[1];

	cr_assert_eq(stats->calls, 2);
	cr_assert_eq(stats->total, 30);
	cr_assert_eq(stats->nested_total, 35);
	cr_assert_eq(stats->self, 30);
	cr_assert(stats->total_range.min == 5 && stats->total_range.max == 30);
	cr_assert(stats->self_range.min == 5 && stats->self_range.max == 25);
	cr_assert_eq(profile->stats.items[0].self, 70);
}

Test(profile, tail_call_belongs_to_the_function_that_jumped)
{
	AUTO(catalog_free) struct catalog *catalog = new_catalog("p", 3);

	catalog_add_arc(
		catalog,
		&(struct arc){ .function = 2, .caller_module = NO_INDEX, .is_tail_call = true });
	add_task(catalog, 1, 1, 0);
	AUTO(profile_free)
	struct profile *profile =
		profile_of(catalog, everything | PROFILE_CONTEXTS,
			   (const char *[]){ "0>0 1>1 2>3 3<3 3<1 4>1 5>3 6<3 6<1 7>3" });
	uint64_t from[2] = { 0 };

	VEC_FOR_EACH (call, &profile->calls)
		if (call->callee == 2 && call->is_tail_call && call->site_module == NO_INDEX)
			from[call->caller] += call->count;
	cr_assert(from[0] == 1 && from[1] == 2);
	cr_assert_eq(profile->contexts.count, 4);
	cr_assert(profile->contexts.items[2].parent == 1 && profile->contexts.items[2].count == 2);
}

Test(profile, threads_and_forks_share_a_sequence_in_time_order)
{
	AUTO(catalog_free) struct catalog *catalog = new_catalog("p", 5);

	add_task(catalog, 1, 1, 0);
	add_task(catalog, 2, 1, 0);
	add_task(catalog, 3, 3, 1);
	AUTO(profile_free)
	struct profile *profile = profile_of(
		catalog, everything,
		(const char *[]){ "0>0 50>1 51<1 60>3 61<3", "10>3 11<3", "20^0 30>4 31<4" });

	cr_assert_eq(profile->sequences.count, 1);
	cr_assert_eq(profile->sequences.items[0].functions.count, 4);
	cr_assert_arr_eq(profile->sequences.items[0].functions.items, ((uint32_t[]){ 0, 3, 4, 1 }),
			 4 * sizeof(uint32_t));
	cr_assert_eq(profile->stats.items[0].calls, 1, "an inherited frame is no call");
}

static struct profile *random_profile(unsigned seed)
{
	AUTO_FREE char *path = format_string("/copy%u/p", seed);
	AUTO(catalog_free) struct catalog *catalog = new_catalog(path, FUNCTIONS);
	AUTO_FREE char *script = copy_string("0>0");

	add_task(catalog, 1, 1, 0);
	for (int time = 0, depth = 0; time < 2000;) {
		AUTO_FREE char *earlier = script;
		bool enters = !depth || rand_r(&seed) % 2;

		depth += enters ? 1 : -1;
		time += rand_r(&seed) % 20;
		script = format_string("%s %d%c%d", earlier, time, enters ? '>' : '<',
				       rand_r(&seed) % FUNCTIONS);
	}

	struct profile *profile = profile_of(catalog, everything, (const char *[]){ script });

	for (int i = 0; i < 20; i++) {
		uint64_t address = 0x1000 + rand_r(&seed) % 16, count = UINT64_MAX >> i;

		profile_add_block(profile, &(struct profile_block){ 0, 4, address, count });
		profile_add_branch(profile,
				   &(struct profile_branch){ 0, address, 0x1000, count, 1 });
		profile_add_annotation(
			profile, &(struct profile_annotation){ 0, 1, address, rand_r(&seed) });
	}
	return profile;
}

/* As `tracer merge` does it, through the stored form. Frees the two. */
static struct profile *merged(struct profile *a, struct profile *b)
{
	struct profile *sum = profile_new(), *copy;
	AUTO_VEC byte_vec bytes = { 0 };

	profile_merge(sum, a, 1);
	profile_merge(sum, b, 1);
	profile_sort(&sum);
	profile_encode(sum, &bytes);
	cr_assert_null(profile_decode(bytes.items, bytes.count, &copy));
	profile_free(a);
	profile_free(b);
	profile_free(sum);
	return copy;
}

static void assert_same(struct profile *a, struct profile *b)
{
	AUTO_VEC byte_vec left = { 0 };
	AUTO_VEC byte_vec right = { 0 };

	profile_encode(a, &left);
	profile_encode(b, &right);
	cr_assert_eq(left.count, right.count);
	cr_assert_arr_eq(left.items, right.items, left.count);
	profile_free(a);
	profile_free(b);
}

Test(profile, merging_gives_the_same_in_any_grouping)
{
	for (unsigned s = 0; s < 60; s += 3)
		assert_same(merged(merged(random_profile(s), random_profile(s + 1)),
				   random_profile(s + 2)),
			    merged(merged(random_profile(s + 2), random_profile(s + 1)),
				   random_profile(s)));
}

Test(profile, a_weight_is_a_repetition)
{
	AUTO(profile_free) struct profile *once = random_profile(7);
	struct profile *weighed = profile_new();

	profile_merge(weighed, once, 2);
	assert_same(weighed, merged(random_profile(7), random_profile(7)));
}

/* Each process runs another stretch of 20,000 functions. */
static struct profile *many_processes(size_t first, size_t end)
{
	enum { LENGTH = 20000, ALL = 21000 };
	AUTO(catalog_free) struct catalog *catalog = new_catalog("p", ALL);
	struct profile *profile = profile_of(catalog, everything, NULL);
	AUTO_VEC u32_vec functions = { 0 };

	for (size_t i = 0; i < ALL; i++)
		VEC_PUSH(&functions, i);
	for (size_t i = first; i < end; i++)
		profile_add_process(profile, functions.items + i, LENGTH);
	return profile;
}

Test(profile, sequences_are_sampled_alike_in_any_grouping)
{
	struct profile *sum = merged(many_processes(0, 350), many_processes(350, 400));

	cr_assert_eq(sum->processes, 400);
	cr_assert(sum->sequences.count > 200 && sum->sequences.count <= 300);
	cr_assert_eq(sum->stats.items[1000].processes, 400);
	assert_same(sum, merged(many_processes(100, 400), many_processes(0, 100)));
}

Test(profile, a_cut_profile_is_refused)
{
	AUTO(profile_free) struct profile *profile = random_profile(1);
	AUTO_VEC byte_vec bytes = { 0 };

	profile_encode(profile, &bytes);
	for (size_t size = 0; size < bytes.count; size += 7) {
		struct profile *copy = NULL;
		AUTO(error_free) struct error *error = profile_decode(bytes.items, size, &copy);

		cr_assert(error && !copy, "%zu bytes", size);
	}
}

Test(profile, stems_drop_what_changes_between_builds)
{
	static const char *const alike[][2] = {
		{ "f.llvm.123", "f" },
		{ "f.constprop.0.isra.0", "f.part.1" },
		{ "_ZL4utili.__uniq.1234.llvm.99", "_ZL4utili.__uniq.77" },
		{ "f.lto_priv.0", "f.5" },
		{ "_ZN3app4main17h0123456789abcdefE", "_ZN3app4main17hfedcba9876543210E.llvm.1" },
		{ "_RNvCs15kBYyAo9fc_7mycrate7example", "_RNvCsfzmRwcHGUWb_7mycrate7example" },
	}, *const unlike[][2] = {
		{ "f.cold", "f" },
		{ "f1", "f2" },
		{ "_ZN3app4main17h0123456789abcdefE", "_ZN3app4mane17h0123456789abcdefE" },
		{ "_RNvCs15kBYyAo9fc_7mycrate7example", "_RNvCs15kBYyAo9fc_7mycrate7exemple" },
	};

	for (size_t i = 0; i < COUNT_OF(alike) + COUNT_OF(unlike); i++) {
		bool is_alike = i < COUNT_OF(alike);
		const char *const *pair = is_alike ? alike[i] : unlike[i - COUNT_OF(alike)];
		AUTO_FREE char *a = symbol_stem(pair[0]);
		AUTO_FREE char *b = symbol_stem(pair[1]);

		cr_assert_eq(strcmp(a, b) == 0, is_alike, "%s and %s", a, b);
	}
}
