/*
 * The functions of tracer.h that can fail. Each checks what its caller gives, does what library.h
 * does for the commands, and keeps the error and the warnings for the caller.
 */
#include "utils/base/log.h"
#include "utils/libtracer/batches.h"
#include "utils/libtracer/library.h"

/* Ends a piece of work that began with setting `log_keeper`. */
static struct tracer_error *outcome(struct error *failure)
{
	static const enum tracer_error_kind kinds[ERROR_KINDS] = {
		[ERROR_NO_TRACE] = TRACER_ERROR_NO_TRACE,
		[ERROR_DENIED] = TRACER_ERROR_DENIED,
		[ERROR_DAMAGED] = TRACER_ERROR_DAMAGED,
		[ERROR_TOO_NEW] = TRACER_ERROR_TOO_NEW,
		[ERROR_WRONG_MODE] = TRACER_ERROR_NO_CALLS,
		[ERROR_NO_TIMES] = TRACER_ERROR_NO_TIMES,
	};
	AUTO(error_free) struct error *cause = failure;

	log_keeper = NULL;
	if (!cause)
		return NULL;
	struct tracer_error *error = NEW(struct tracer_error);

	*error = (struct tracer_error){ kinds[cause->kind] ?: TRACER_ERROR_INVALID, cause->code,
					TAKE(cause->message) };
	return error;
}

void tracer_error_free(struct tracer_error *error)
{
	if (error)
		free((char *)error->message);
	free(error);
}

/* `given` is NULL or starts with its size, which is that of the header its caller was built with.
 */
static struct error *copy_options(void *ours, size_t our_size, const void *given)
{
	size_t size = given ? *(const size_t *)given : 0;

	if (!given)
		return NULL;
	if (size < sizeof(size_t) || size > 4 * KIB)
		return error_new("the options have a size of %zu; set it to their sizeof", size);
	for (size_t at = our_size; at < size; at++) {
		if (((const char *)given)[at])
			return error_as(
				ERROR_TOO_NEW,
				error_new("an option is unknown to libtracer " TRACER_VERSION
					  "; upgrade it"));
	}
	memcpy(ours, given, MIN(size, our_size));
	return NULL;
}

static struct error *open_trace(const char *path, const struct tracer_options *given,
				struct tracer_trace **out)
{
	static const enum demangle_mode modes[] = { [TRACER_DEMANGLE_SIMPLE] = DEMANGLE_SIMPLE,
						    [TRACER_DEMANGLE_FULL] = DEMANGLE_FULL,
						    [TRACER_DEMANGLE_NO] = DEMANGLE_NO };
	struct tracer_options chosen = { 0 };

	TRY(copy_options(&chosen, sizeof(chosen), given));
	if ((size_t)chosen.demangling >= COUNT_OF(modes))
		return error_new("%d is no kind of demangling; see tracer.h", chosen.demangling);
	struct selection_options options = { .filter.style.demangle = modes[chosen.demangling],
					     .symbol_directory = chosen.symbol_directory };

	return library_open(path, &options,
			    TRACE_SCHEDULE_AS_CALLS | (chosen.is_strict ? TRACE_STRICT : 0), out);
}

struct tracer_error *tracer_open(const char *path, const struct tracer_options *options,
				 struct tracer_trace **trace)
{
	struct log_keeper warnings = { 0 };

	*trace = NULL;
	log_keeper = &warnings;
	struct tracer_error *error = outcome(open_trace(path, options, trace));

	if (error)
		log_keeper_free(&warnings);
	else
		*library_keeper(*trace) = warnings;
	return error;
}

static struct selection_options options_of(const struct tracer_selection *chosen,
					   enum demangle_mode demangling)
{
	const struct filter_argument patterns[] = {
		{ 'F', chosen->filter }, { 'N', chosen->notrace },  { 'C', chosen->caller },
		{ 'H', chosen->hide },	 { 'L', chosen->location }, { 'T', chosen->trigger },
	};
	struct selection_options options = {
		.filter = { .style = { chosen->is_glob ? PATTERN_GLOB : PATTERN_REGEX, demangling },
			    .depth = chosen->depth,
			    .min_size = chosen->min_size,
			    .min_time_ns = chosen->min_ns,
			    .has_min_time = chosen->min_ns,
			    .no_libcall = chosen->no_library_calls,
			    .no_sched = chosen->no_schedule,
			    .no_sched_preempt = chosen->no_preemption,
			    .starts_off = chosen->starts_off },
		.from = { .is_set = chosen->from_ns, .ns = chosen->from_ns },
		.to = { .is_set = chosen->to_ns, .ns = chosen->to_ns },
	};

	for (size_t i = 0; i < COUNT_OF(patterns); i++) {
		if (patterns[i].text)
			VEC_PUSH(&options.filter.arguments,
				 { patterns[i].option, copy_string(patterns[i].text) });
	}
	VEC_APPEND(&options.tids, chosen->tids, chosen->tid_count);
	return options;
}

static struct error *start_calls(struct tracer_trace *trace, const struct tracer_selection *given,
				 struct tracer_calls **out)
{
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	struct tracer_selection chosen = { 0 };

	TRY(copy_options(&chosen, sizeof(chosen), given));
	AUTO(library_options_free)
	struct selection_options *options = NEW(struct selection_options);

	*options = options_of(&chosen, library_demangling(trace));
	TRY(library_select(trace, options,
			   SELECT_FOR_BATCHES | (chosen.own_times ? SELECT_OWN_TIMES : 0), &calls));
	calls->own_options = TAKE(options);
	if (chosen.own_times && !trace->has_own_times)
		return error_as(ERROR_NO_TIMES,
				error_new("%s has no own times; ask for measured ones",
					  trace_directory(library_trace(trace))));
	TRY(batcher_new(calls->selection, chosen.in_one_batch, &calls->batcher));
	*out = TAKE(calls);
	return NULL;
}

struct tracer_error *tracer_select(struct tracer_trace *trace,
				   const struct tracer_selection *selection,
				   struct tracer_calls **calls)
{
	*calls = NULL;
	log_keeper = library_keeper(trace);
	return outcome(start_calls(trace, selection, calls));
}

struct tracer_error *tracer_next(struct tracer_calls *calls, struct tracer_batch **batch)
{
	log_keeper = library_keeper(calls->trace);
	return outcome(batcher_next(calls->batcher, batch));
}
