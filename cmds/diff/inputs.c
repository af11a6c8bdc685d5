#include "cmds/diff/inputs.h"

#include "utils/base/log.h"
#include "utils/libtracer/library.h"

#define NOTABLE_SHARE 0.01

struct error *parse_metric(void *field, const char *value)
{
	return option_choice(value, METRIC_NAMES, field);
}

void inputs_free(input_vec *inputs)
{
	VEC_FOR_EACH (input, inputs)
		profile_free((struct profile *)input->profile);
	VEC_FREE(inputs);
}

struct error *inputs_load(const string_vec *paths, const struct profile_load_options *loading,
			  input_vec *inputs)
{
	size_t with_times = 0, with_own_times = 0;

	VEC_FOR_EACH (path, paths) {
		struct profile *profile;

		TRY(profile_load(&(profile_input_vec){ &(struct profile_input){ *path, 1 }, 1, 1 },
				 loading, &profile));
		VEC_PUSH(inputs, { profile, *path });
		with_times += (profile->contents & PROFILE_TIMES) != 0;
		with_own_times += (profile->contents & PROFILE_OWN_TIMES) != 0;
	}
	if (!with_own_times || with_own_times == with_times)
		return NULL;

	struct profile_load_options measured = *loading;

	log_notice("not every recording has the program's own times, so the clock's are compared");
	measured.own_times = false;
	measured.is_quiet = true;
	inputs_free(inputs);
	return inputs_load(paths, &measured, inputs);
}

bool has_dropped_calls(const struct trace *trace)
{
	return trace_info(trace, INFO_SNAPSHOT) && trace_gaps(trace)->count;
}

static struct error *refuse_incomplete(const struct trace *trace)
{
	return error_new("%s is incomplete, so its costs are too low; record it again",
			 trace_directory(trace));
}

/* Traces of release 0.1.0 and of uftrace do not say. */
static struct error *check_selections_agree(const struct trace *a, const struct trace *b)
{
	const char *left = trace_info(a, INFO_SELECTION), *right = trace_info(b, INFO_SELECTION);

	if (!left || !right || !strcmp(left, right))
		return NULL;
	return error_new("the filters differ, in %s (%s) and %s (%s); record both with the same",
			 trace_directory(a), left, trace_directory(b), right);
}

/* A run that crashed, or was not recorded to its end, did less work and would pass any limit. */
static struct error *check_runs_are_alike(const string_vec *paths)
{
	AUTO(tracer_close) struct tracer_trace *first_input = NULL;

	VEC_FOR_EACH (path, paths) {
		AUTO(tracer_close) struct tracer_trace *input = NULL;

		if (!is_trace_directory(*path))
			continue;
		TRY(library_open(*path, NULL, TRACE_QUIET, &input));
		const struct trace *trace = library_trace(input);
		const struct trace *first = first_input ? library_trace(first_input) : NULL;

		if (has_dropped_calls(trace))
			return error_new(
				"%s has only the last calls of its run; record it without --keep",
				*path);
		/* A gap that every run has, such as a program that cannot be traced, is no
		 * obstacle. */
		if (trace_state(trace) != TRACE_WHOLE ||
		    (first && trace_gaps(trace)->count > trace_gaps(first)->count))
			return refuse_incomplete(trace);
		if (first && trace_gaps(trace)->count < trace_gaps(first)->count)
			return refuse_incomplete(first);

		const char *ending = trace_info(trace, INFO_EXIT_STATUS),
			   *first_ending = first ? trace_info(first, INFO_EXIT_STATUS) : NULL;

		if (ending && first_ending && strcmp(ending, first_ending) != 0)
			return error_new(
				"the runs ended differently, %s (%s) and %s (%s); compare runs that do the same work",
				trace_directory(first), first_ending, *path, ending);
		if (first)
			TRY(check_selections_agree(first, trace));
		first_input = first_input ?: TAKE(input);
	}
	return NULL;
}

/* A function that runs in place has calls and no instructions, which would pass for a saving. */
static struct error *check_same_code_is_counted(const struct run_comparison *comparison)
{
	const struct measure total = comparison->total;

	VEC_FOR_EACH (function, &comparison->functions) {
		struct measure cost = function->cost;
		bool is_new_uncounted =
			cost.after == 0 && cost.before > total.before * NOTABLE_SHARE;
		bool is_old_uncounted =
			cost.before == 0 && cost.after > total.after * NOTABLE_SHARE;

		if (function->calls.before == 0 || function->calls.after == 0 ||
		    !(is_new_uncounted || is_old_uncounted))
			continue;
		return error_new(
			"%s ran in %s, but its instructions were not counted; `tracer info --unpatched` may say why, and --metric=calls does without them",
			function->names->name,
			is_new_uncounted ? VEC_LAST(&comparison->inputs).name :
					   comparison->inputs.items[0].name);
	}
	return NULL;
}

struct error *check_comparable(const struct run_comparison *comparison, const string_vec *paths)
{
	TRY(check_runs_are_alike(paths));
	if (comparison->total.before == 0 || comparison->total.after == 0)
		return error_new("nothing ran in %s; `tracer info` shows what was traced",
				 comparison->total.before == 0 ? paths->items[0] : VEC_LAST(paths));
	return comparison->metric == METRIC_INSTRUCTIONS ? check_same_code_is_counted(comparison) :
							   NULL;
}
