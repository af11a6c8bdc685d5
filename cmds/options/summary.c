#include "cmds/options/summary.h"

#include "cmds/options/nameless.h"
#include "cmds/options/times.h"
#include "utils/base/text.h"

struct error *require_times(const struct selection *selection, const char *purpose)
{
	if (trace_has_times(selection->trace))
		return NULL;
	return error_new("%s needs times, and the trace has none; record without --clock=none",
			 purpose);
}

static void advise_on_names(const struct call_summary *summary)
{
	const struct labels *labels = &summary->labels;
	const struct call_tree *tree = summary->tree;
	AUTO_FREE struct work *by_label = NEW_ARRAY(struct work, labels->all.count);
	struct nameless_share share = { 0 };
	for (uint32_t node = NO_NODE + 1; node < tree->nodes.count; node++) {
		struct work *work = &by_label[tree->nodes.items[node].label];
		work->calls += tree->nodes.items[node].calls;
		work->self_ns += call_tree_self_ns(tree, node);
	}
	for (uint32_t i = 0; i < labels->all.count; i++) {
		const struct label *label = &labels->all.items[i];
		if (!label->is_root && !label_is_schedule(label))
			nameless_share_add(&share, *label->symbol ? NULL : labels_module(labels, i),
					   by_label[i]);
	}
	nameless_share_advise(&share);
}

/* With no paths, a hidden function's callees could not be shared out among its callers. */
static const char *option_that_hides(const struct filter_options *filter)
{
	VEC_FOR_EACH (argument, &filter->arguments) {
		if (argument->option == 'H' || argument->option == 'L')
			return argument->option == 'H' ? "-H" : "-L";
	}
	return filter->min_size ? "-Z" : filter->no_libcall ? "--no-libcall" : NULL;
}

static struct error *summarise_profiles(struct reading_options *options,
					const struct summary_request *request,
					struct call_summary **out)
{
	AUTO(profile_free) struct profile *profile = NULL;
	TRY(reading_load_profile(
		options,
		(struct profile_load_options){ .own_times = options->selection.times == TIMES_OWN },
		&profile));
	TRY(profile_require(profile, request->needs, request->purpose));
	const char *option = selection_options_needing_events(&options->selection);
	if (option)
		return error_new("%s needs every call, and a profile has only totals; record with "
				 "--mode=trace",
				 option);
	option = option_that_hides(&options->selection.filter);
	if (option)
		return error_new(
			"%s cannot take functions out of a profile's call graph; give it to record or report instead",
			option);
	*out = call_summary_of_profile(profile, options->selection.filter.style.demangle);
	advise_on_names(*out);
	times_explain(&options->inputs, (*out)->has_own_times, NULL);
	return NULL;
}

struct error *reading_summarise(struct reading_options *options,
				const struct summary_request *request, struct call_summary **out,
				struct tracer_calls **calls)
{
	TRY(reading_settle_inputs(options));
	if (options->inputs.count > 1 && !request->merges_inputs)
		return error_new("%s reads a single trace; give -d once", request->purpose);
	times_settle(options, NULL);
	VEC_FOR_EACH (input, &options->inputs)
		if (!request->needs_paths && !reading_finds_calls(input->path))
			return summarise_profiles(options, request, out);

	bool merges = options->inputs.count > 1;
	enum call_grouping grouping = merges && request->grouping == GROUP_BY_IMAGE ?
					      GROUP_BY_PROGRAM :
					      request->grouping;
	AUTO(call_summary_free)
	struct call_summary *summary = call_summary_new(
		grouping,
		merges ? (request->details & ~DETAIL_OVERLOADS) | DETAIL_FIRST : request->details);
	VEC_FOR_EACH (input, &options->inputs) {
		tracer_calls_free(TAKE(*calls));
		TRY(reading_select(options, input->path, SELECT_FOR_SUMMARY, request->purpose,
				   calls));
		if (request->needs & PROFILE_TIMES)
			TRY(require_times((*calls)->selection, request->purpose));
		if (request->opened)
			TRY(request->opened(*calls, request->user));
		TRY(call_summary_add_trace(summary, (*calls)->selection, input->weight));
	}
	call_summary_finish(summary);
	advise_on_names(summary);
	times_explain(&options->inputs, summary->has_own_times, NULL);
	*out = TAKE(summary);
	return NULL;
}
