#include "utils/libtracer/library.h"

#include "utils/base/log.h"
#include "utils/libtracer/batches.h"
#include "utils/trace/symbol_directory.h"

struct handle {
	struct tracer_trace public;
	size_t users; /* the caller, and each of its selections */
	struct trace *trace;
	enum demangle_mode demangling;
	struct names *names;
	struct tracer_function *functions; /* filled when asked for, since demangling is slow */
	struct tracer_thread *threads;
	struct log_keeper warnings;
};

static struct handle *handle_of(struct tracer_trace *trace)
{
	return CONTAINER_OF(trace, struct handle, public);
}

struct error *library_open(const char *path, const struct selection_options *options,
			   unsigned flags, struct tracer_trace **out)
{
	static const struct selection_options defaults;
	AUTO(trace_close) struct trace *trace = NULL;

	options = options ?: &defaults;
	TRY(trace_open(path, flags, &trace));
	if (options->symbol_directory)
		TRY(trace_take_symbols_from(trace, options->symbol_directory));
	const struct catalog *catalog = trace_catalog(trace);
	struct handle *handle = NEW(struct handle);
	bool has_times = trace_has_times(trace);

	handle->users = 1;
	handle->demangling = options->filter.style.demangle;
	handle->names = names_new(catalog, handle->demangling);
	handle->functions = NEW_ARRAY(struct tracer_function, catalog->functions.count);
	handle->threads = NEW_ARRAY(struct tracer_thread, catalog->tasks.count);
	handle->public = (struct tracer_trace){ .start_ns = has_times ? trace_first_ns(trace) : 0,
						.end_ns = has_times ? trace_last_ns(trace) : 0,
						.function_count = catalog->functions.count,
						.thread_count = catalog->tasks.count,
						.has_times = has_times,
						.has_own_times = trace_has_own_times(trace) };
	handle->trace = TAKE(trace);
	*out = &handle->public;
	return NULL;
}

struct tracer_trace *library_peek(const char *path)
{
	struct tracer_trace *trace = NULL;

	error_free(library_open(path, NULL, TRACE_QUIET, &trace));
	return trace;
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
	log_keeper_free(&handle->warnings);
	free(handle);
}

struct trace *library_trace(struct tracer_trace *trace)
{
	return handle_of(trace)->trace;
}

enum demangle_mode library_demangling(struct tracer_trace *trace)
{
	return handle_of(trace)->demangling;
}

struct log_keeper *library_keeper(struct tracer_trace *trace)
{
	return &handle_of(trace)->warnings;
}

const char *tracer_take_warning(struct tracer_trace *trace)
{
	return log_keeper_take(library_keeper(trace));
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

struct error *library_select(struct tracer_trace *trace, const struct selection_options *options,
			     unsigned flags, struct tracer_calls **out)
{
	struct handle *handle = handle_of(trace);
	struct selection *selection;

	if (trace_content(handle->trace) != HOLDS_CALLS)
		return error_as(ERROR_WRONG_MODE,
				error_new("%s does not hold every call, since its mode is '%s'",
					  trace_directory(handle->trace),
					  trace_mode_name(handle->trace)));
	TRY(selection_new(handle->trace, options, flags, &selection));
	handle->users++;
	*out = NEW(struct tracer_calls);
	**out = (struct tracer_calls){ .trace = trace, .selection = selection };
	return NULL;
}

void library_options_free(struct selection_options *options)
{
	VEC_FOR_EACH (pattern, &options->filter.arguments)
		free((char *)pattern->text);
	VEC_FREE(&options->filter.arguments);
	VEC_FREE(&options->tids);
	free(options);
}

void tracer_calls_free(struct tracer_calls *calls)
{
	if (!calls)
		return;
	if (calls->batcher)
		batcher_free(calls->batcher);
	selection_free(calls->selection);
	if (calls->own_options)
		library_options_free(calls->own_options);
	tracer_close(calls->trace);
	free(calls);
}
