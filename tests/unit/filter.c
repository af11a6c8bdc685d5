/* The filter engine against the tables of doc/filters.md, as a reader and the recorder drive it. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "tests/unit/call_text.h"
#include "utils/trace/filter/filter.h"

#define EXAMPLE "main{top{leaf mid{deep{leaf} slow{usleep=3000000}}} side{deep{leaf}}}"

struct bench {
	char *words;
	struct filter_options options;
	struct filter_rules *rules;
	struct catalog *catalog;
	struct filter *filter;
};

/*
 * `text` is like a command line, with -t in nanoseconds. -p asks for placeholders, --focus is
 * graph's FUNC, and --wait names a function that stands for time off the CPU.
 */
static void bench_start(struct bench *bench, const char *text)
{
	*bench = (struct bench){ .words = copy_string(text), .catalog = catalog_new() };
	struct filter_options *options = &bench->options;
	bool keeps_placeholders = false;
	const char *wait = NULL;
	for (char *rest = bench->words, *word; (word = strsep(&rest, " ")) && *word;) {
		if (strchr("FNCHTL", word[1]))
			VEC_PUSH(&options->arguments, { word[1], strsep(&rest, " ") });
		else if (word[1] == 'D')
			options->depth = strtoul(strsep(&rest, " "), NULL, 10);
		else if (word[1] == 'Z')
			options->min_size = strtoul(strsep(&rest, " "), NULL, 10);
		else if (word[1] == 't')
			options->min_time_ns = strtoul(strsep(&rest, " "), NULL, 10);
		else if (!strcmp(word, "--max-stack"))
			options->max_stack = strtoul(strsep(&rest, " "), NULL, 10);
		else if (!strcmp(word, "--focus"))
			options->focus = strsep(&rest, " ");
		else if (!strcmp(word, "--wait"))
			wait = strsep(&rest, " ");
		keeps_placeholders |= !strcmp(word, "-p");
		options->starts_off |= !strcmp(word, "--disable");
		options->no_libcall |= !strcmp(word, "--no-libcall");
		options->no_sched |= !strcmp(word, "--no-sched");
		options->has_outside_switches |= !strcmp(word, "--signal");
		options->style.syntax |= !strcmp(word, "--glob") ? PATTERN_GLOB : PATTERN_REGEX;
	}
	struct error *error = filter_rules_new(options, &bench->rules);
	cr_assert_null(error, "%s", error->message);
	bench->filter = filter_new(bench->rules, bench->catalog);
	if (keeps_placeholders)
		filter_keep_placeholders(bench->filter);
	if (wait) {
		struct event_buffer call = { 0 };
		call_text_parse(wait, 0, bench->catalog, &call);
		event_buffer_free(&call);
		filter_note_wait(bench->filter, 0, false);
	}
}

static void bench_free(struct bench *bench)
{
	filter_free(bench->filter);
	filter_rules_free(bench->rules);
	catalog_free(bench->catalog);
	VEC_FREE(&bench->options.arguments);
	free(bench->words);
}

#define AUTO_BENCH __attribute__((cleanup(bench_free)))
#define AUTO_CALL_TEXT __attribute__((cleanup(call_text_free)))

enum driver { READER, READER_BY_EVENT, RECORDER, RECORDER_WITHOUT_HIDDEN };

static bool is_unhooked(const struct bench *bench, struct event event)
{
	if (event.kind == EVENT_NOTE)
		return false;
	uint32_t function = bench->catalog->arcs.items[event.arc].function;
	struct pattern_subject subject = pattern_subject_of(
		bench->catalog, function, bench->catalog->functions.items[function].name);
	return filter_rules_hide(bench->rules, &subject);
}

static void feed(struct bench *bench, struct event_sink *sink, const char *calls, uint64_t start,
		 enum driver driver)
{
	struct event_buffer events = { 0 };
	call_text_parse(calls, start, bench->catalog, &events);
	struct event_batch batch = event_buffer_batch(&events);
	for (size_t i = 0; driver != READER && i < batch.count; i++) {
		struct event event = batch.events[i];
		if (driver == RECORDER_WITHOUT_HIDDEN && is_unhooked(bench, event))
			continue;
		event.time *= driver == READER_BY_EVENT ? 1 : 3;
		sink->consume(sink, &(struct event_batch){ &event, 1, batch.payloads });
		if (driver != READER_BY_EVENT && i % 5 == 4)
			filter_advance(bench->filter, event.time);
	}
	if (driver == READER)
		sink->consume(sink, &batch);
	event_buffer_free(&events);
}

static char *select_calls(const char *calls, const char *options, enum driver driver)
{
	AUTO_BENCH struct bench bench;
	AUTO_CALL_TEXT struct call_text result;
	bench_start(&bench, options);
	call_text_start(&result, bench.catalog);
	if (driver >= RECORDER)
		filter_set_tick_rate(bench.filter, 3);
	struct event_sink *sink = filter_sink(bench.filter, &result.sink);
	feed(&bench, sink, calls, 1, driver);
	sink->finish(sink);
	filter_advance(bench.filter, UINT64_MAX);
	cr_assert(result.is_finished);
	return TAKE(result.text.items);
}

static void expect_by(enum driver driver, const char *calls, const char *options,
		      const char *wanted)
{
	AUTO_FREE char *got = select_calls(calls, options, driver);
	cr_expect_str_eq(got, wanted, "%s with driver %d gave %s, not %s", options, driver, got,
			 wanted);
}

static void expect(const char *calls, const char *options, const char *wanted)
{
	for (enum driver driver = READER; driver <= RECORDER; driver++)
		expect_by(driver, calls, options, wanted);
}

Test(filter, the_table)
{
	static const char *const table[][2] = {
		{ "-F mid", "mid{deep{leaf} slow{usleep}}" },
		{ "-N mid", "main{top{leaf} side{deep{leaf}}}" },
		{ "-F !mid", "main{top{leaf} side{deep{leaf}}}" },
		{ "-F top -N deep", "top{leaf mid{slow{usleep}}}" },
		{ "-N top -F mid", "" },
		{ "-N mid -F mid", "mid{deep{leaf} slow{usleep}}" },
		{ "-F mid -N mid", "" },
		{ "-F typo", "" },
		{ "-D 2", "main{top side}" },
		{ "-F top -F deep -D 2", "top{leaf mid{deep{leaf}}} deep{leaf}" },
		{ "-F top;deep -D 2", "top{leaf mid{deep{leaf}}} deep{leaf}" },
		{ "-C deep", "main{top{mid{deep}} side{deep}}" },
		{ "-T deep@caller", "main{top{mid{deep}} side{deep}}" },
		{ "-C deep -F side", "side{deep}" },
		{ "-C leaf -t 1000000", "" },
		{ "-C deep -N mid", "main{top side{deep}}" },
		{ "-C deep -D 3", "main{top{mid} side{deep}}" },
		{ "-H mid -D 3", "main{top{leaf deep slow} side{deep}}" },
		{ "-F mid -H mid", "deep{leaf} slow{usleep}" },
		{ "-t 1000000", "main{top{mid{slow{usleep}}}}" },
		{ "-t 3000001", "main{top{mid{slow{usleep}}}}" },
		{ "-t 3000002", "main{top{mid{slow}}}" },
		{ "-t 1000000 -F side", "" },
		{ "-Z 30", "leaf leaf leaf" },
		{ "-Z 30 -D 2", "leaf leaf leaf" },
		{ "-Z 30 -F deep", "" },
		{ "-L f.c", "main{top{leaf mid{deep{leaf} slow}} side{deep{leaf}}}" },
		{ "-L src -D 2", "main{top side}" },
		{ "-L sr", "" },
		{ "-L f.c@hide", "usleep" },
		{ "--glob -L s*c -D 1", "main" },
		{ "-F ee", "" },
		{ "-F ee.", "deep{leaf} usleep deep{leaf}" },
		{ "--glob -F s*", "slow{usleep} side{deep{leaf}}" },
		{ "-F usleep@plt", "usleep" },
		{ "-F usleep@libc", "" },
		{ "-F side@pro", "side{deep{leaf}}" },
		{ "-F mid@depth=2", "mid{deep slow}" },
		{ "-T deep@depth=2 -D 1", "main{deep{leaf} deep{leaf}}" },
		{ "-T mid@depth=0", "main{top{leaf} side{deep{leaf}}}" },
		{ "-T side@time=0 -t 1000000", "main{top{mid{slow{usleep}}} side{deep{leaf}}}" },
		{ "-T top@time=1ms", "main{top{mid{slow{usleep}}} side{deep{leaf}}}" },
		{ "-T top@size=30", "main{leaf leaf side{deep{leaf}}}" },
		{ "-T side@size=1 -Z 30", "leaf leaf side{deep{leaf}}" },
		{ "-T side@trace -t 1000000", "main{top{mid{slow{usleep}}} side}" },
		{ "-T mid@trace_off", "main{top{leaf}!}!" },
		{ "-T mid@traceoff -T side@traceon", "main{top{leaf}! side{deep{leaf}}}" },
		{ "-T mid@trace_off -T slow@trace_on",
		  "main{top{leaf +mid{slow{usleep}}} side{deep{leaf}}}" },
		{ "--disable -T slow@trace_on -D 1", "+main{+top{+mid{slow}} side}" },
		{ "--disable -T top@trace_on -F mid", "" },
		{ "--disable -T side@trace_on -t 1000000", "+main" },
		{ "-T deep@trace_off -N mid", "main{top{leaf} side!}!" },
	};
	for (size_t i = 0; i < COUNT_OF(table); i++) {
		expect(EXAMPLE, table[i][0], table[i][1]);
		expect_by(RECORDER_WITHOUT_HIDDEN, EXAMPLE, table[i][0], table[i][1]);
	}
}

Test(filter, library_calls_are_hidden_but_still_lead_somewhere)
{
	expect_by(READER, "a{usleep{b}}", "--no-libcall -D 2", "a{b}");
	expect_by(READER, EXAMPLE, "--no-libcall -C usleep", "main{top{mid{slow}}}");
}

Test(filter, max_stack_counts_every_frame, .init = cr_redirect_stderr)
{
	expect(EXAMPLE, "--max-stack 3 -F deep", "deep");
}

Test(filter, backtrace_names_hidden_callers_too)
{
	expect(EXAMPLE, "-T deep@filter,backtrace -D 1",
	       "@from/main/top/mid deep @from/main/side deep");
	expect("a{b=9 b}", "-T b@backtrace -t 5", "a{@from/a b}");
}

Test(filter, finish_leaves_the_stack_open_for_good)
{
	const char *options = "-T mid@finish -T side@trace_on";
	expect_by(READER, EXAMPLE, options, "main{top{leaf mid!}!}!");
	expect_by(RECORDER, EXAMPLE, options, "main{top{leaf mid{");
}

Test(filter, conditions)
{
	const char *calls = "f(-1){a} f(4){b} f(5){c} f{d}";
	expect(calls, "-F f@if:arg1==4", "f{b}");
	expect(calls, "-F f@if:arg1!=4", "f{a} f{c}");
	expect(calls, "-F f@if:arg1<0", "f{a}");
	expect(calls, "-F f@if:arg1<=4", "f{a} f{b}");
	expect(calls, "-F f@if:arg1>4", "f{c}");
	expect(calls, "-F f@if:arg1>=0x4", "f{b} f{c}");
	expect(calls, "-N f@if:arg1&1", "f{b} f{d}");
	expect(calls, "-F f@if:arg2==4", "");
}

Test(filter, waits_count_as_calls_and_gaps_always_stay)
{
	const char *calls = "a{@wait=100 b{@wait c{@gap}} b{@wait}}";
	expect(calls, "-t 50", "a{@wait b{c{@gap}}}");
	expect(calls, "-D 2", "a{@wait b{@gap} b}");
	expect(calls, "-F c", "c{@gap}");
	expect_by(READER, calls, "--no-sched", "a{b{c{@gap}} b}");
}

Test(filter, calls_that_never_end_are_kept)
{
	expect("a{b c{d{", "-t 1000", "a{c{d{");
	expect("a{b c{d{", "-C b -D 2", "a{b c{");
}

Test(filter, inherited_frames_open_filters_but_throw_no_switch)
{
	expect("+a{+b{c} d}", "-F b", "+b{c}");
	expect("+a{b}", "-T a@trace_off", "+a{b}");
}

Test(filter, placeholders_keep_hidden_time_out_of_the_caller)
{
	expect_by(READER, EXAMPLE, "-p -D 2", "main{top{? ?} side{?}}");
	expect_by(READER, EXAMPLE, "-p -F top -H mid -D 2", "top{leaf ?{deep{?} slow{?}}}");
	expect_by(READER, EXAMPLE, "-p -N top -t 1000000", "main{?}");
	expect_by(READER, "a{b{c} b{c} d}", "-p --wait c -C d -N b", "a{? ? d}");
	expect_by(READER, "a{b{c d{leaf}}}", "-p --focus b --disable -T d@trace_on -H a -H leaf",
		  "+a{? +b{? d{?}}}");
	expect_by(READER, "a{b{c d}}", "-p -T b@trace_off -T d@trace_on", "a{? +b{? d}}");
}

Test(filter, no_rules_means_no_sink)
{
	AUTO_BENCH struct bench bench;
	struct event_sink next;
	bench_start(&bench, "--no-libcall --no-sched -T a@color=red");
	filter_set_tick_rate(bench.filter, 1);
	cr_assert_eq(filter_sink(bench.filter, &next), &next);
}

/* The worker's events come first, though the switches that it has to obey are the other's. */
static void check_two_tasks(enum driver driver)
{
	const char *calls[] = { "work{a=8 b=8 c=8 d=8}", "main{x=8 on=18 off}" };
	AUTO_BENCH struct bench bench;
	struct call_text results[2];
	struct event_sink *sinks[2];
	bench_start(&bench, "--disable -T on@trace_on -T off@trace_off");
	if (driver == RECORDER)
		filter_set_tick_rate(bench.filter, 1);
	for (size_t i = 0; driver == READER && i < 2; i++) {
		struct event_sink *scout = filter_scout(bench.filter);
		feed(&bench, scout, calls[i], i ? 1 : 3, READER);
		scout->finish(scout);
	}
	for (size_t i = 0; i < 2; i++) {
		call_text_start(&results[i], bench.catalog);
		sinks[i] = filter_sink(bench.filter, &results[i].sink);
		feed(&bench, sinks[i], calls[i], i ? 1 : 3, READER);
		sinks[i]->finish(sinks[i]);
	}
	filter_advance(bench.filter, UINT64_MAX);
	cr_expect_str_eq(results[0].text.items, "+work{+a b c!}!");
	cr_expect_str_eq(results[1].text.items, "+main{on}!");
	call_text_free(&results[0]);
	call_text_free(&results[1]);
}

Test(filter, a_switch_acts_on_every_task)
{
	check_two_tasks(READER);
	check_two_tasks(RECORDER);
}

Test(filter, switches_from_outside)
{
	AUTO_BENCH struct bench bench;
	AUTO_CALL_TEXT struct call_text result;
	bench_start(&bench, "--disable --signal");
	call_text_start(&result, bench.catalog);
	filter_set_tick_rate(bench.filter, 1);
	struct event_sink *sink = filter_sink(bench.filter, &result.sink);
	feed(&bench, sink, "a=8 b=8 c=8 d=8", 1, READER);
	filter_switch(bench.filter, 10, ACTION_TRACE_ON);
	filter_advance(bench.filter, 25);
	cr_assert(!filter_has_finished(bench.filter));
	filter_switch(bench.filter, 30, ACTION_FINISH);
	sink->finish(sink);
	filter_advance(bench.filter, UINT64_MAX);
	cr_assert(filter_has_finished(bench.filter));
	cr_assert_str_eq(result.text.items, "b c");
}

static void append_random_calls(FILE *out, unsigned short *random, int levels)
{
	static const char *const names[] = { "a", "b", "c", "d", "leaf" };
	for (long count = 1 + nrand48(random) % 3; count--;) {
		fprintf(out, "%s(%ld)=%ld{", names[nrand48(random) % 5], nrand48(random) % 3,
			nrand48(random) % 4 ? 0 : nrand48(random) % 60);
		if (levels && nrand48(random) % 3)
			append_random_calls(out, random,
					    levels - 1); /* NOLINT(misc-no-recursion) */
		static const char *const notes[] = { "@wait=20", "@wait=20", "@wait", "@gap",
						     "@out" };
		unsigned note = nrand48(random) % 60;
		fprintf(out, "} %s ", note < COUNT_OF(notes) ? notes[note] : "");
	}
}

/* The result is nested and in order, and the same however the events arrive or are left out. */
Test(filter, recording_and_reading_agree)
{
	static const char *const choices[] = {
		"-F a",
		"-F b@if:arg1==1",
		"-N c",
		"-H a",
		"-H d",
		"-C d",
		"-D 2",
		"-D 3",
		"-t 25",
		"-Z 30",
		"-T b@depth=2",
		"-T c@time=5",
		"-T a@size=10",
		"-T d@trace",
		"--disable",
		"-T a@trace_on",
		"-T d@trace_off",
		"-T c@size=100",
		"-T leaf@trace_on",
	};
	for (unsigned short seed = 0; seed < 2500; seed++) {
		unsigned short random[3] = { seed, 7, 11 };
		AUTO_FREE char *calls = NULL;
		size_t size;
		FILE *out = open_memstream(&calls, &size);
		append_random_calls(out, random, 5);
		fclose(out);
		AUTO_FREE char *options = format_string(
			"%s %s %s",
			seed % 3 ? choices[nrand48(random) % COUNT_OF(choices)] : "-N c",
			choices[nrand48(random) % COUNT_OF(choices)],
			choices[nrand48(random) % COUNT_OF(choices)]);
		AUTO_FREE char *wanted = select_calls(calls, options, READER);
		/* A wait with no end of its own lasts up to the next event, hooked or not. */
		enum driver last = strstr(calls, "@out") ? RECORDER : RECORDER_WITHOUT_HIDDEN;
		for (enum driver driver = READER_BY_EVENT; driver <= last; driver++) {
			AUTO_FREE char *got = select_calls(calls, options, driver);
			if (strcmp(got, wanted) != 0)
				cr_assert_fail("%s on %s, driver %d:\n%s\n%s", options, calls,
					       driver, got, wanted);
		}
		/* --max-stack makes the engine look at every call, where it would count some. */
		static const char *const extras[] = { "", "-p ", "-p --focus b ",
						      "-p --wait leaf -C a " };
		AUTO_FREE char *quick =
			format_string("%s%s", extras[seed % COUNT_OF(extras)], options);
		AUTO_FREE char *thorough = format_string("--max-stack 99 %s", quick);
		AUTO_FREE char *examined = select_calls(calls, thorough, READER);
		expect_by(READER, calls, quick, examined);
	}
}
