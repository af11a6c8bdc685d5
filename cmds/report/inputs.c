/* Reads the inputs of a report, traces and profiles alike, into one summary. */
#include "cmds/options/nameless.h"
#include "cmds/options/output.h"
#include "cmds/report/views.h"
#include "utils/libtracer/batches.h"

static uint64_t hook_cost_of(const struct trace *trace)
{
	return trace ? trace_info_number(trace, INFO_HOOK_COST) : 0;
}

/* `trace` is NULL for another tool's profile. */
static struct error *find_compensation(const struct report *report, const char *path,
				       const struct trace *trace, uint64_t *hook_cost_ps)
{
	*hook_cost_ps = report->options->compensate ? hook_cost_of(trace) : 0;
	if (report->options->compensate && !*hook_cost_ps)
		return error_new(
			"%s does not say what its hooks cost; leave out --compensate, or record it again with tracer",
			path);
	return NULL;
}

static void take_run_info(struct totals *totals, const struct trace *trace)
{
	if (!totals->command_line && trace && trace_info(trace, INFO_COMMAND_LINE))
		totals->command_line = copy_string(trace_info(trace, INFO_COMMAND_LINE));
	totals->hook_cost_ps = totals->hook_cost_ps ?: hook_cost_of(trace);
	totals->is_throttled |= trace && trace_info(trace, INFO_THROTTLED);
}

struct error *report_open_input(const struct report *report, const char *path, const char *purpose,
				unsigned flags, struct report_input *input)
{
	TRY(reading_select(report->reading, path, SELECT_FOR_BATCHES | flags, purpose,
			   &input->calls));
	const struct selection *selection = input->calls->selection;
	if (report->options->srcline)
		warn_without_sources(selection->catalog);
	return find_compensation(report, path, selection->trace, &input->hook_cost_ps);
}

static struct error *add_profile(struct totals *totals, const struct report *report,
				 struct profile_input source)
{
	const struct report_options *options = report->options;
	AUTO(profile_free) struct profile *profile = NULL;
	struct profile_load_options loading = {
		.symbol_directory = report->reading->selection.symbol_directory,
		.own_times =
			totals->may_take_own_times && report->reading->selection.times == TIMES_OWN,
	};
	TRY(profile_load(&(profile_input_vec){ &source, 1, 1 }, &loading, &profile));
	const char *needs_calls =
		totals->needs_calls ?:
				      selection_options_needing_events(&report->reading->selection);
	if (needs_calls)
		return error_new(
			"%s needs every call, and %s has only sums; record with --mode=trace",
			needs_calls, source.path);
	TRY(profile_require(profile, PROFILE_COUNTS, "report"));

	AUTO(tracer_close)
	struct tracer_trace *input = options->compensate || options->advise || options->diff ?
					     library_peek(source.path) :
					     NULL;
	const struct trace *trace = input ? library_trace(input) : NULL;
	take_run_info(totals, trace);
	uint64_t hook_cost_ps;
	TRY(find_compensation(report, source.path, trace, &hook_cost_ps));
	AUTO(filter_rules_free) struct filter_rules *rules = NULL;
	TRY(filter_rules_new(&report->reading->selection.filter, &rules));
	if (options->srcline)
		warn_without_sources(profile->catalog);
	summary_add_profile(&totals->summary, profile, rules, hook_cost_ps);
	return NULL;
}

typedef VEC(struct report_input) report_input_vec;

static struct summary_input to_sum(const struct report_input *input)
{
	return (struct summary_input){ input->calls->selection, input->weight,
				       input->hook_cost_ps };
}

static void close_inputs(report_input_vec *inputs)
{
	VEC_FOR_EACH (input, inputs)
		tracer_calls_free(input->calls);
	VEC_FREE(inputs);
}

static void advise_on_names(const struct summary *summary)
{
	struct nameless_share share = { 0 };
	VEC_FOR_EACH (row, &summary->rows)
		if (!row->is_schedule)
			nameless_share_add(&share, row->nameless_in,
					   (struct work){ row->calls, row->self.sum });
	nameless_share_advise(&share);
}

struct error *totals_load(struct totals *totals, const struct report *report,
			  const profile_input_vec *inputs)
{
	struct call_observer *observer =
		totals->percentiles ? percentile_search_observer(totals->percentiles) : NULL;
	__attribute__((cleanup(close_inputs))) report_input_vec traces = { 0 };
	/* Lines and suffixes change between the two builds of a diff. */
	totals->summary.splits_by_source = report->options->srcline && !report->options->diff;
	totals->summary.joins_clones = report->options->diff;
	VEC_FOR_EACH (source, inputs) {
		if (!reading_finds_calls(source->path)) {
			TRY(add_profile(totals, report, *source));
			continue;
		}
		/* Only percentiles need a trace again. */
		if (!observer)
			close_inputs(&traces);
		VEC_PUSH(&traces, { .weight = source->weight });
		TRY(report_open_input(report, source->path, "report",
				      totals->may_take_own_times ? SELECT_OWN_TIMES : 0,
				      &VEC_LAST(&traces)));
		struct summary_input input = to_sum(&VEC_LAST(&traces));
		take_run_info(totals, input.selection->trace);
		TRY(summary_add_trace(&totals->summary, &input, observer));
		if (totals->wants_cpus)
			TRY(cpu_usage_add(&totals->cpus, &totals->summary, &input));
	}
	while (observer && percentile_search_continues(totals->percentiles)) {
		VEC_FOR_EACH (trace, &traces) {
			struct summary_input input = to_sum(trace);
			TRY(summary_observe_again(&totals->summary, &input, observer));
		}
	}
	advise_on_names(&totals->summary);
	return NULL;
}

void totals_free(struct totals *totals)
{
	summary_free(&totals->summary);
	cpu_usage_free(&totals->cpus);
	if (totals->percentiles)
		percentile_search_free(totals->percentiles);
	free(totals->command_line);
}
