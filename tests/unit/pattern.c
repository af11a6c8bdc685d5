/* Patterns, and the parsing of triggers. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "utils/trace/filter/rules.h"

static bool matches_as(const char *text, const char *name, struct pattern_style style)
{
	pattern_list list = { 0 };
	cr_assert_null(pattern_list_add(&list, text, &style));
	struct pattern_subject subject = { .name = name, .module_path = "/lib/libfoo.so.1" };
	bool result = pattern_list_matches(&list, &subject);
	pattern_list_free(&list);
	return result;
}

static bool matches(const char *text, const char *name)
{
	return matches_as(text, name, (struct pattern_style){ 0 });
}

Test(pattern, plain_text_is_whole_and_a_regex_is_not)
{
	cr_expect(matches("deep", "deep") && !matches("ee", "deep"));
	cr_expect(matches("ee.", "usleep") && !matches("^ee.", "usleep"));
	cr_expect(matches("Foo::operator+", "Foo::operator-"));
	cr_expect(matches("operator new[]", "operator new[]"));
	cr_expect(!matches("operator new[]", "operator new"));
	cr_expect(matches("add(int, int)", "add(int, int)"));
}

Test(pattern, a_glob_is_whole)
{
	struct pattern_style glob = { .syntax = PATTERN_GLOB };
	cr_expect(matches_as("d*p", "deep", glob) && !matches_as("ee?", "usleep", glob));
}

Test(pattern, a_mangled_name_is_read_as_names_are_shown)
{
	cr_expect(matches("_Z3addii", "add"));
	cr_expect(!matches("_ZN3FooplERKS_", "Foo::operator-"));
	cr_expect(matches_as("_Z3addii", "_Z3addii",
			     (struct pattern_style){ .demangle = DEMANGLE_NO }));
	cr_expect(!matches_as("_Z3addii", "add(double, double)",
			      (struct pattern_style){ .demangle = DEMANGLE_FULL }));
}

Test(pattern, lists_and_modules)
{
	cr_expect(matches(" a ; b;", "b") && !matches("a;b", "c"));
	cr_expect(matches("a@libfoo", "a") && !matches("a@foo", "a") && !matches("a@plt", "a"));
}

Test(pattern, an_invalid_regex_is_literal, .init = cr_redirect_stderr)
{
	cr_expect(matches("*a(", "*a(") && !matches("*a(", "a"));
}

Test(pattern, a_name_can_be_matched_alone)
{
	const char *names[][2] = { { "Foo::operator+", "Foo::operator+=" },
				   { "f.cold", "f_cold" },
				   { "a[$-]\\(x);@", "a" },
				   { "plain", "plainer" } };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO_FREE char *text = pattern_text_for_name(names[i][0]);
		cr_expect(matches(text, names[i][0]) && !matches(text, names[i][1]), "%s", text);
	}
}

static struct error *make_rules(char option, const char *text, struct filter_rules **rules)
{
	struct filter_options options = { .arguments = { &(struct filter_argument){ option, text },
							 1, 1 } };
	return filter_rules_new(&options, rules);
}

Test(pattern, a_trigger_keeps_what_the_traced_process_has_to_do)
{
	AUTO(filter_rules_free) struct filter_rules *rules = NULL;
	cr_assert_null(
		make_rules('T', "f@libc,read=proc/statm,stack,arg1/s,retval,time=1000us", &rules));
	const struct trigger *trigger = rules->triggers.items;
	cr_expect_eq(trigger->actions.flags,
		     ACTION_READ_STATM | ACTION_STACK | ACTION_ARGUMENTS | ACTION_TIME);
	cr_expect_eq(trigger->actions.min_time_ns, NS_PER_MS);
	cr_assert_eq(trigger->argument_specs.count, 2);
	cr_expect_str_eq(trigger->argument_specs.items[0], "arg1/s");
}

Test(pattern, a_bad_trigger_is_explained)
{
	static const char *const cases[][2] = {
		{ "f", "no action" },
		{ "f@finnish", "did you mean finish" },
		{ "f@dpeth=2", "no action 'dpeth=2'" },
		{ "f@depth=x", "'x'" },
		{ "f@time=1parsec", "not a time" },
		{ "f@color=pink", "no color" },
		{ "f@filter,if:arg0==1", "no condition" },
		{ "f@filter,if:arg1=1", "no condition" },
		{ "f@filter,if:arg1==", "no condition" },
		{ "f@read=pmu-cycle", "not supported" },
		{ "@depth=1", "no pattern" },
		{ " ; ", "empty" },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct filter_rules *rules;
		AUTO(error_free) struct error *error = make_rules('T', cases[i][0], &rules);
		cr_assert_not_null(error, "%s", cases[i][0]);
		cr_expect(strstr(error->message, cases[i][1]) && strstr(error->message, "; "), "%s",
			  error->message);
	}
}
