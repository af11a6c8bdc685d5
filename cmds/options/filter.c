#include "cmds/options/filter.h"

#include "cmds/options/list_events.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/plan/probes.h"

#define ARGUMENT_PARSER(name, letter) \
	static struct error *name(void *field, const char *value) \
	{ \
		VEC_PUSH(&((struct filter_options *)field)->arguments, { letter, value }); \
		return NULL; \
	}

ARGUMENT_PARSER(add_filter, 'F')
ARGUMENT_PARSER(add_notrace, 'N')
ARGUMENT_PARSER(add_caller, 'C')
ARGUMENT_PARSER(add_hide, 'H')
ARGUMENT_PARSER(add_trigger, 'T')
ARGUMENT_PARSER(add_location, 'L')

static struct error *parse_depth(void *field, const char *value)
{
	uint64_t depth;
	TRY(parse_count(value, &depth));
	if (!depth)
		return error_new("levels count from 1; leave the option out for no limit");
	*(uint32_t *)field = MIN(depth, UINT32_MAX);
	return NULL;
}

static struct error *parse_min_size(void *field, const char *value)
{
	uint64_t size;
	TRY(parse_size(value, &size));
	*(uint32_t *)field = MIN(size, UINT32_MAX);
	return NULL;
}

static struct error *parse_min_time(void *field, const char *value)
{
	struct filter_options *options = field;
	options->has_min_time = true;
	return parse_duration(value, &options->min_time_ns);
}

#define SYNTAX_CHOICES "regex|glob"
#define TRACE_CHOICES "on|off"

static struct error *parse_syntax(void *field, const char *value)
{
	return option_choice(value, SYNTAX_CHOICES, field);
}

static struct error *parse_trace(void *field, const char *value)
{
	int is_off;
	TRY(option_choice(value, TRACE_CHOICES, &is_off));
	*(bool *)field = is_off;
	return NULL;
}

struct error *option_demangle(void *field, const char *value)
{
	if (!demangle_mode_from_name(value, field))
		return error_new("'%s' is not known; choose one of " DEMANGLE_CHOICES, value);
	return NULL;
}

/* As in uftrace, naming any of the kernel's events brings them all. Other names are of probes. */
static struct error *ask_for_events(void *field, const char *value)
{
	struct filter_options *options = field;
	AUTO_CLAUSES pattern_clause_vec clauses = { 0 };
	bool names_probes = false;

	TRY(pattern_split(value, &clauses));
	VEC_FOR_EACH (clause, &clauses) {
		if (!text_starts_with(clause->name, SCHEDULER_PROVIDER)) {
			names_probes = true;
			continue;
		}
		struct pattern *pattern = pattern_new(clause->name, NULL, &options->style);
		bool is_known = false;

		for (const char *const *event = scheduler_events; *event; event++)
			is_known |= pattern_matches(
				pattern, &(struct pattern_subject){ *event, .module_path = "" });
		pattern_free(pattern);
		if (!is_known)
			return error_new("there is no event %s; --list-event lists them",
					 clause->name);
		options->no_event = options->no_sched = false;
	}
	if (names_probes)
		VEC_PUSH(&options->probes, value);
	return NULL;
}

#define AT(member) offsetof(struct filter_options, member)

const struct option_spec filter_option_rows[] = {
	{ "filter", 'F', "FUNC", add_filter, 0, "keep only FUNC and what it calls" },
	{ "notrace", 'N', "FUNC", add_notrace, 0, "leave out FUNC and what it calls" },
	{ "caller-filter", 'C', "FUNC", add_caller, 0, "keep only the paths that lead to FUNC" },
	{ "hide", 'H', "FUNC", add_hide, 0, "leave out FUNC, but not what it calls" },
	{ "depth", 'D', "N", parse_depth, AT(depth), "keep N levels of calls (default: all)" },
	{ "max-stack", 0, "N", parse_depth, AT(max_stack),
	  "record no calls below N frames, whatever the other options" },
	{ "time-filter", 't', "TIME", parse_min_time, 0, "leave out calls shorter than TIME" },
	{ "size-filter", 'Z', "SIZE", parse_min_size, AT(min_size),
	  "hide functions smaller than SIZE bytes" },
	{ "loc-filter", 'L', "PATH[@hide]", add_location, 0,
	  "keep, or hide, the functions of a source file or directory" },
	{ "loc-filter-warning", 0, "PATH[@hide]", add_location, 0, NULL },
	{ "trigger", 'T', "FUNC@ACTION,...", add_trigger, 0,
	  "act at FUNC: depth=N, time=T, trace_on, trace_off, finish, backtrace..." },
	{ "trace", 0, TRACE_CHOICES, parse_trace, AT(starts_off),
	  "with off, keep nothing until a trace_on trigger" },
	{ "disable", 0, NULL, option_set, AT(starts_off), "the same as --trace=off" },
	{ "match", 0, SYNTAX_CHOICES, parse_syntax, AT(style.syntax),
	  "how to read a pattern with special characters (default: regex)" },
	{ "demangle", 0, DEMANGLE_CHOICES, option_demangle, AT(style.demangle),
	  "how C++ and Rust names are shown and matched (default: simple)" },
	{ "no-libcall", 0, NULL, option_set, AT(no_libcall), "leave out library calls" },
	{ "Event", 'E', "PROVIDER:NAME[@SPEC,...]", ask_for_events, 0,
	  "record these USDT probes, with their arguments" },
	{ "no-event", 0, NULL, option_set, AT(no_event), "leave out events; implies --no-sched" },
	{ "no-sched", 0, NULL, option_set, AT(no_sched), "leave out scheduler events" },
	{ "no-sched-preempt", 0, NULL, option_set, AT(no_sched_preempt),
	  "leave out pre-emption, but keep waiting" },
	{ 0 },
};
