#include "utils/profile/load.h"

#include "utils/base/log.h"
#include "utils/libtracer/library.h"
#include "utils/profile/builder.h"
#include "utils/profile/files/files.h"
#include "utils/profile/store.h"
#include "utils/trace/samples/stored.h"
#include "utils/trace/symbol_directory.h"

struct trace_profiler {
	struct walk_visitor visitor;
	struct profile_builder *builder;
};

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	return profile_builder_task_sink(
		CONTAINER_OF(visitor, struct trace_profiler, visitor)->builder, task);
}

static void add_samples(struct profile_builder *builder, const struct trace *trace)
{
	for (uint32_t task = 0; task < trace_catalog(trace)->tasks.count; task++) {
		struct sample_reader samples = trace_samples(trace, task);

		for (struct sample sample; sample_read(&samples, &sample);)
			profile_builder_add_sample(builder, &sample);
	}
}

static struct error *profile_events(struct trace *trace, const struct profile_load_options *options,
				    struct profile **out)
{
	unsigned contents = PROFILE_SEQUENCES;

	if (trace_content(trace) == HOLDS_CALLS)
		contents |= PROFILE_COUNTS | PROFILE_CALLS |
			    (trace_has_times(trace) ? PROFILE_TIMES : 0) |
			    (options->with_contexts ? PROFILE_CONTEXTS : 0);

	struct own_times_options retiming = trace_own_times_options(trace);
	AUTO(own_times_free)
	struct own_times *own =
		options->own_times && trace_has_own_times(trace) ? own_times_new(&retiming) : NULL;
	AUTO(profile_builder_free)
	struct profile_builder *builder =
		own ? profile_builder_for_own_times(trace_catalog(trace), contents, own) :
		      profile_builder_new(trace_catalog(trace), contents);
	struct trace_profiler profiler = { { .open_task = open_task }, builder };
	const struct walk_options by_task = { .order = WALK_BY_TASK };

	TRY(own ? trace_walk_own_times(trace, by_task, own, &profiler.visitor) :
		  trace_walk(trace, &by_task, &profiler.visitor));
	add_samples(builder, trace);
	*out = profile_builder_snapshot(builder, 1);
	return NULL;
}

static void collect_gaps(const struct trace *trace, struct string_map *gaps)
{
	VEC_FOR_EACH (gap, trace_gaps(trace))
		string_map_at(gaps, *gap);
	if (trace_state(trace) != TRACE_WHOLE)
		string_map_at(gaps, "one of the merged recordings was incomplete");
}

static struct error *load_one(const char *path, const struct profile_load_options *options,
			      struct profile **out)
{
	AUTO(tracer_close) struct tracer_trace *input = NULL;
	AUTO_VEC byte_vec bytes = { 0 };

	if (profile_is_file(path)) {
		*out = profile_new();
		return profile_file_read(path, *out);
	}
	TRY(library_open(path, NULL, options->is_quiet ? TRACE_QUIET : 0, &input));
	struct trace *trace = library_trace(input);

	if (options->gaps)
		collect_gaps(trace, options->gaps);
	if (!trace_has_section(trace, PROFILE_SECTION))
		return profile_events(trace, options, out);
	bool takes_own = options->own_times && trace_has_section(trace, OWN_PROFILE_SECTION);

	TRY(trace_read_section(trace, takes_own ? OWN_PROFILE_SECTION : PROFILE_SECTION, &bytes));
	return error_wrap(profile_decode(bytes.items, bytes.count, out), "cannot read %s", path);
}

struct error *profile_load(const profile_input_vec *inputs,
			   const struct profile_load_options *options, struct profile **out)
{
	AUTO(profile_free) struct profile *sum = profile_new();

	VEC_FOR_EACH (input, inputs) {
		AUTO(profile_free) struct profile *profile = NULL;

		log_progress("reading %s", input->path);
		TRY(load_one(input->path, options, &profile));
		profile_merge(sum, profile, input->weight);
	}
	log_progress_end();
	if (options->symbol_directory)
		TRY(catalog_take_symbols_from(sum->catalog, options->symbol_directory));
	/* The first merge, into an empty profile, has sorted it. */
	if (inputs->count > 1)
		profile_sort(&sum);
	*out = TAKE(sum);
	return NULL;
}

enum input_times profile_input_times(const char *path)
{
	AUTO(tracer_close) struct tracer_trace *input = library_peek(path);
	AUTO(profile_free) struct profile *profile = NULL;

	if (!input)
		return HAS_NO_TIMES;
	const struct trace *trace = library_trace(input);

	if (input->has_own_times || trace_has_section(trace, OWN_PROFILE_SECTION))
		return HAS_OWN_TIMES;
	if (!trace_has_section(trace, PROFILE_SECTION))
		return trace_content(trace) == HOLDS_CALLS && input->has_times ?
			       HAS_MEASURED_TIMES :
			       HAS_NO_TIMES;
	error_free(load_one(path, &(struct profile_load_options){ .is_quiet = true }, &profile));
	return profile && profile->contents & PROFILE_TIMES ? HAS_MEASURED_TIMES : HAS_NO_TIMES;
}
