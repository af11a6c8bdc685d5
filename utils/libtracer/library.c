/* The handles of tracer.h: they check what a caller gives, and keep errors and warnings for it. */
#include <pthread.h>

#include "utils/base/log.h"
#include "utils/libtracer/batches.h"
#include "utils/trace/symbol_directory.h"

struct handle {
	struct tracer_trace facts;
	size_t users; /* the caller, and each of its selections */
	struct trace *trace;
	enum demangle_mode demangling;
	struct names *names;
	struct tracer_function *functions; /* filled when asked for, since demangling is slow */
	struct tracer_thread *threads;
	VEC(char *) warnings;
	size_t warnings_taken;
};

struct tracer_calls {
	struct handle *handle;
	struct selection_options options; /* owns its patterns */
	struct selection *selection;
	struct batcher *batcher;
};

/* A walk may log from a second thread. */
static void keep_warning(enum message_level level, enum error_kind kind, const char *text)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct handle *handle = log_owner;

	(void)kind;
	if (!handle || level == MESSAGE_PROGRESS)
		return;
	pthread_mutex_lock(&lock);
	VEC_PUSH(&handle->warnings, copy_string(text));
	pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void listen_for_warnings(void)
{
	log_listener = keep_warning;
}

/* Ends a piece of work for the handle in `log_owner`. */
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

	log_owner = NULL;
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

static struct handle *handle_of(struct tracer_trace *trace)
{
	return CONTAINER_OF(trace, struct handle, facts);
}

static struct error *open_trace(struct handle *handle, const char *path,
				const struct tracer_options *given)
{
	static const enum demangle_mode modes[] = { [TRACER_DEMANGLE_SIMPLE] = DEMANGLE_SIMPLE,
						    [TRACER_DEMANGLE_FULL] = DEMANGLE_FULL,
						    [TRACER_DEMANGLE_NO] = DEMANGLE_NO };
	struct tracer_options options = { 0 };

	TRY(copy_options(&options, sizeof(options), given));
	if ((size_t)options.demangling >= COUNT_OF(modes))
		return error_new("%d is no kind of demangling; see tracer.h", options.demangling);
	TRY(trace_open_with(path, TRACE_SCHEDULE_AS_CALLS | (options.is_strict ? TRACE_STRICT : 0),
			    &handle->trace));
	struct trace *trace = handle->trace;
	const struct catalog *catalog = trace_catalog(trace);
	bool has_times = trace_has_times(trace);

	if (options.symbol_directory)
		TRY(trace_take_symbols_from(trace, options.symbol_directory));
	handle->demangling = modes[options.demangling];
	handle->names = names_new(catalog, handle->demangling);
	handle->functions = NEW_ARRAY(struct tracer_function, catalog->functions.count);
	handle->threads = NEW_ARRAY(struct tracer_thread, catalog->tasks.count);
	handle->facts = (struct tracer_trace){ .start_ns = has_times ? trace_first_ns(trace) : 0,
					       .end_ns = has_times ? trace_last_ns(trace) : 0,
					       .function_count = catalog->functions.count,
					       .thread_count = catalog->tasks.count,
					       .has_times = has_times,
					       .has_own_times = trace_has_own_times(trace) };
	return NULL;
}

struct tracer_error *tracer_open(const char *path, const struct tracer_options *options,
				 struct tracer_trace **trace)
{
	struct handle *handle = log_owner = NEW(struct handle);
	struct tracer_error *error = outcome(open_trace(handle, path, options));

	handle->users = 1;
	*trace = &handle->facts;
	if (error)
		tracer_close(TAKE(*trace));
	return error;
}

void tracer_close(struct tracer_trace *trace)
{
	if (!trace || --handle_of(trace)->users)
		return;
	struct handle *handle = handle_of(trace);

	names_free(handle->names);
	trace_close(handle->trace);
	free(handle->functions);
	free(handle->threads);
	VEC_FOR_EACH (warning, &handle->warnings)
		free(*warning);
	VEC_FREE(&handle->warnings);
	free(handle);
}

const char *tracer_take_warning(struct tracer_trace *trace)
{
	struct handle *handle = handle_of(trace);

	if (handle->warnings_taken == handle->warnings.count)
		return NULL;
	if (handle->warnings_taken)
		free(TAKE(handle->warnings.items[handle->warnings_taken - 1]));
	return handle->warnings.items[handle->warnings_taken++];
}

const char *tracer_info(struct tracer_trace *trace, const char *key)
{
	return trace_info(handle_of(trace)->trace, key);
}

const struct tracer_function *tracer_function(struct tracer_trace *trace, uint32_t index)
{
	struct handle *handle = handle_of(trace);
	const struct catalog *catalog = trace_catalog(handle->trace);

	if (index >= catalog->functions.count)
		return NULL;
	const struct function *function = &catalog->functions.items[index];

	handle->functions[index] = (struct tracer_function){
		.name = names_function_unescaped(handle->names, index),
		.symbol = function->name,
		.module = catalog->modules.items[function->module].path,
		.source_file = function->source_file,
		.address = function->address,
		.size = function->size,
		.source_line = function->source_line,
		.is_library_call = function->library != NULL,
	};
	return &handle->functions[index];
}

const struct tracer_thread *tracer_thread(struct tracer_trace *trace, uint32_t index)
{
	struct handle *handle = handle_of(trace);
	const struct catalog *catalog = trace_catalog(handle->trace);

	if (index >= catalog->tasks.count)
		return NULL;
	const struct task *task = &catalog->tasks.items[index];

	handle->threads[index] =
		(struct tracer_thread){ task->name, catalog->modules.items[task->executable].path,
					task->tid, task->pid, task->parent_pid };
	return &handle->threads[index];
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
			    .no_sched = chosen->no_schedule },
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

static struct error *start_calls(struct tracer_calls *calls, const struct tracer_selection *given)
{
	struct handle *handle = calls->handle;
	struct tracer_selection chosen = { 0 };

	TRY(copy_options(&chosen, sizeof(chosen), given));
	if (trace_content(handle->trace) != HOLDS_CALLS)
		return error_as(ERROR_WRONG_MODE,
				error_new("%s does not hold every call, since its mode is '%s'",
					  trace_directory(handle->trace),
					  trace_mode_name(handle->trace)));
	if (chosen.own_times && !handle->facts.has_own_times)
		return error_as(ERROR_NO_TIMES,
				error_new("%s has no own times; ask for measured ones",
					  trace_directory(handle->trace)));
	unsigned flags = SELECT_FOR_BATCHES | (chosen.own_times ? SELECT_OWN_TIMES : 0);

	calls->options = options_of(&chosen, handle->demangling);
	TRY(selection_new(handle->trace, &calls->options, flags, &calls->selection));
	return batcher_new(calls->selection, chosen.in_one_batch, &calls->batcher);
}

struct tracer_error *tracer_select(struct tracer_trace *trace,
				   const struct tracer_selection *selection,
				   struct tracer_calls **calls)
{
	*calls = NEW(struct tracer_calls);
	(*calls)->handle = log_owner = handle_of(trace);
	(*calls)->handle->users++;
	struct tracer_error *error = outcome(start_calls(*calls, selection));

	if (error)
		tracer_calls_free(TAKE(*calls));
	return error;
}

void tracer_calls_free(struct tracer_calls *calls)
{
	if (!calls)
		return;
	if (calls->batcher)
		batcher_free(calls->batcher);
	if (calls->selection)
		selection_close(calls->selection);
	VEC_FOR_EACH (pattern, &calls->options.filter.arguments)
		free((char *)pattern->text);
	VEC_FREE(&calls->options.filter.arguments);
	VEC_FREE(&calls->options.tids);
	tracer_close(&calls->handle->facts);
	free(calls);
}

struct tracer_error *tracer_next(struct tracer_calls *calls, struct tracer_batch **batch)
{
	log_owner = calls->handle;
	return outcome(batcher_next(calls->batcher, batch));
}
