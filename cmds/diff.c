/* tracer diff: what changed between two recordings, why, and whether that is too much. */
#include <math.h>

#include "cmds/cli/command.h"
#include "cmds/diff/formats.h"
#include "cmds/diff/inputs.h"
#include "cmds/options/output.h"
#include "cmds/options/times.h"
#include "utils/base/log.h"
#include "utils/profile/compare/amounts.h"
#include "utils/view/flame_diff.h"

#define FORMAT_NAMES "text|markdown|json|svg"
#define DEFAULT_ROWS 15

/* As diff(1) has them. */
enum { EXIT_REGRESSION = 1, EXIT_TROUBLE = 2 };

enum diff_format { FORMAT_TEXT, FORMAT_MARKDOWN, FORMAT_JSON, FORMAT_SVG };

struct diff_options {
	string_vec baselines;
	enum metric metric;
	double limit_percent;
	enum diff_format format;
	const char *output;
	uint64_t top;
	bool flow;
	struct reading_options reading; /* but for its inputs */
};

static struct error *parse_format(void *field, const char *value)
{
	return option_choice(value, FORMAT_NAMES, field);
}

static struct error *parse_limit(void *field, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	/* A bare 0.02 could mean 2% as well. */
	if (end == value || !isfinite(percent) || percent < 0 ||
	    (strcmp(end, "%") != 0 && (*end || percent != 0)))
		return error_new("'%s' is not a percentage; write it as in 2%% or 0.5%%", value);
	*(double *)field = percent;
	return NULL;
}

/* Where throttling sets in, or a flight recording starts, differs from run to run. */
static struct error *require_every_call(const struct trace *trace)
{
	if (has_dropped_calls(trace))
		return error_new(
			"--flow needs every call, but %s has only the last; record it without --keep",
			trace_directory(trace));
	if (!trace_counted_call_count(trace))
		return NULL;
	return error_new(
		"--flow needs every call, but %s was throttled; record it without --throttle",
		trace_directory(trace));
}

static struct error *run_flow(const struct diff_options *options, const string_vec *paths)
{
	AUTO(tracer_calls_free) struct tracer_calls *old = NULL;
	AUTO(tracer_calls_free) struct tracer_calls *new = NULL;
	AUTO_FLOW struct flow_comparison flow = { 0 };
	AUTO_OUTPUT struct output output = { 0 };

	if (paths->count > 2 || options->metric != METRIC_BEST || options->limit_percent >= 0 ||
	    options->format == FORMAT_SVG)
		return error_new(
			"--flow compares the order of calls in two traces, and no costs; leave out further baselines, --metric, --fail-above and --format=svg");
	TRY(reading_select(&options->reading, paths->items[0], 0, "--flow", &old));
	TRY(reading_select(&options->reading, paths->items[1], 0, "--flow", &new));
	TRY(require_every_call(old->selection->trace));
	TRY(require_every_call(new->selection->trace));
	TRY(flow_compare(old->selection, new->selection, &flow));
	TRY(open_result(options->output, false, &output, &(bool){ false }));
	if (options->format == FORMAT_JSON)
		flow_write_json(&flow, output.stream);
	else
		flow_write_prose(&flow, &(struct prose){ output.stream,
							 options->format == FORMAT_MARKDOWN });
	return output_commit(&output);
}

static void tell_of_limit(const struct diff_result *result)
{
	const struct run_comparison *comparison = result->comparison;
	struct measure total = comparison->total;

	if (comparison->metric == METRIC_TIME && comparison_baselines(comparison) == 1)
		log_notice("one baseline cannot show how much times vary; add some with --base");
	if (result->limit_percent >= 0 && total.noise > total.before * result->limit_percent / 100)
		log_warning(
			"the noise is wider than the limit, so only a rise above %s fails; add baselines, or make the runs more alike",
			percent_text(total.noise, total.before).text + 1);
	if (diff_fails(result))
		log_notice(
			"%s rose by %s, above the limit of %g%%%s%s",
			metric_name(comparison->metric),
			percent_text(measure_change(total), total.before).text + 1,
			result->limit_percent, result->causes.count ? "; the main cause is " : "",
			result->causes.count ? result->causes.items[0].function->names->name : "");
}

static struct error *write_result(const struct diff_options *options,
				  const struct diff_result *result)
{
	AUTO_OUTPUT struct output output = { 0 };

	TRY(open_result(options->output, false, &output, &(bool){ false }));
	if (options->format == FORMAT_SVG)
		flame_diff_write(result->comparison, output.stream);
	else if (options->format == FORMAT_JSON)
		diff_write_json(result, output.stream);
	else
		diff_write_prose(result, &(struct prose){ output.stream,
							  options->format == FORMAT_MARKDOWN });
	fflush(output.stream);
	return output_commit(&output);
}

static struct error *run_costs(const struct diff_options *options, const string_vec *paths,
			       int *status)
{
	enum demangle_mode mode = options->reading.selection.filter.style.demangle;
	AUTO_INPUTS input_vec inputs = { 0 };
	AUTO(comparison_free) struct run_comparison *comparison = NULL;
	const struct filter_options *filter = &options->reading.selection.filter;
	const struct profile_load_options loading = {
		.symbol_directory = options->reading.selection.symbol_directory,
		.own_times = options->metric == METRIC_TIME &&
			     options->reading.selection.times == TIMES_OWN,
		.with_contexts = options->format == FORMAT_SVG,
	};

	if (selection_options_needing_events(&options->reading.selection) ||
	    filter->arguments.count || filter->min_size || filter->no_libcall)
		return error_new(
			"filters apply only to --flow; give them to `tracer record` to compare costs");
	TRY(inputs_load(paths, &loading, &inputs));
	TRY(comparison_new(inputs.items, inputs.count, options->metric, mode, &comparison));
	if (options->limit_percent >= 0)
		TRY(check_comparable(comparison, paths));
	else
		log_and_free(check_comparable(comparison, paths));

	AUTO_CAUSES cause_vec causes = causes_find(comparison, MOST_CAUSES, mode);
	struct diff_result result = { comparison, causes,
				      options->top			     ?:
					      options->format == FORMAT_JSON ? UINT64_MAX :
									       DEFAULT_ROWS,
				      options->limit_percent };

	TRY(write_result(options, &result));
	tell_of_limit(&result);
	*status = diff_fails(&result) ? EXIT_REGRESSION : 0;
	return NULL;
}

static struct error *run_diff(struct invocation *invocation)
{
	const struct diff_options *options = invocation->options;
	const string_vec *operands = &invocation->operands;
	AUTO_VEC string_vec paths = { 0 };

	invocation->status = EXIT_TROUBLE;
	if (!operands->count || operands->count > 2 ||
	    operands->count + options->baselines.count < 2)
		return error_new(
			"diff compares a new recording with an old one; write `tracer diff OLD NEW`, and further baselines after --base");
	VEC_APPEND(&paths, operands->items, operands->count - 1);
	VEC_APPEND(&paths, options->baselines.items, options->baselines.count);
	VEC_PUSH(&paths, VEC_LAST(operands));
	if (!options->flow)
		return run_costs(options, &paths, &invocation->status);
	TRY(run_flow(options, &paths));
	invocation->status = 0;
	return NULL;
}

#define AT(member) offsetof(struct diff_options, member)

static const struct option_spec comparison_rows[] = {
	{ "base", 0, "DIR", option_append, AT(baselines),
	  "another recording of the old program; several give the noise" },
	{ "metric", 0, METRIC_NAMES, parse_metric, AT(metric),
	  "what to compare (default: instructions if recorded, else calls)" },
	{ "fail-above", 0, "PERCENT", parse_limit, AT(limit_percent),
	  "exit with 1 if the total rises by more than this and its noise" },
	{ "flow", 0, NULL, option_set, AT(flow), "show where two traces' calls first diverge" },
	{ "with-syms", 0, "DIR", option_string, AT(reading.selection.symbol_directory),
	  "look in DIR for the symbols of stripped files" },
	{ 0 },
};

static const struct option_spec output_rows[] = {
	{ "format", 0, FORMAT_NAMES, parse_format, AT(format),
	  "svg is a differential flame graph (default: text)" },
	{ "top", 0, "N", option_count, AT(top), "list N functions (default: 15, and all in JSON)" },
	OUTPUT_ROW(AT(output)),
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.operands = "OLD NEW",
	.summary = "find what changed between two recordings, and why",
	.description =
		"Compares two recordings of any mode, which may be of different builds. It prints the change in the total, the functions that caused it, with the call site or branch where the runs part, and the functions whose own cost changed.\n\nInstructions need --mode=blocks, and do not depend on the machine's load. With --base, OLD may be left out.\n\nThe exit status is 1 if --fail-above is exceeded, and 2 if the recordings cannot be compared.",
	.examples =
		(const struct command_example[]){
			{ "tracer diff tracer.data.old tracer.data", "compare the last two runs" },
			{ "tracer diff --fail-above 2% --base main1 --base main2 --base main3 change",
			  "catch a regression in CI" },
			{ "tracer diff --flow good.data bad.data", "find where two runs part" },
			{ "tracer diff --format svg -o diff.svg old new",
			  "draw a differential flame graph" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			{ "Comparison", comparison_rows, 0 },
			{ "Comparison", times_rows, AT(reading) },
			{ "Output", output_rows, 0 },
			{ "Names, and the calls that --flow compares", filter_option_rows,
			  AT(reading.selection.filter) },
			{ 0 },
		},
	.options_size = sizeof(struct diff_options),
	.defaults = &(const struct diff_options){ .metric = METRIC_BEST, .limit_percent = -1 },
	.mistake_status = EXIT_TROUBLE,
	.run = run_diff,
};
