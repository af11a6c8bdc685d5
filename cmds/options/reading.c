#include "cmds/options/reading.h"

#include <ctype.h>
#include <unistd.h>

#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/base/units.h"

struct error *reading_add_input(void *field, const char *value)
{
	struct reading_options *options = field;
	VEC_PUSH(&options->inputs, { value, options->next_weight ?: 1 });
	options->next_weight = 0;
	return NULL;
}

static struct error *parse_weight(void *field, const char *value)
{
	TRY(parse_count(value, field));
	if (!*(uint64_t *)field)
		return error_new(
			"a weight is at least 1; leave out an input that should not count");
	return NULL;
}

/* With a unit it is the time since the first event, and without one a timestamp in seconds. */
static struct error *parse_bound(char *text, struct time_bound *bound)
{
	text = text_trim(text);
	*bound = (struct time_bound){ .is_set = *text };
	if (!*text)
		return NULL;
	bound->is_elapsed = text[strspn(text, "0123456789.")];
	AUTO_FREE char *with_unit = format_string("%s%s", text, bound->is_elapsed ? "" : "s");
	return parse_duration(with_unit, &bound->ns);
}

static struct error *parse_range(void *field, const char *value)
{
	struct selection_options *selection = field;
	AUTO_FREE char *start = copy_string(value);
	char *stop = strchr(start, '~');
	if (!stop)
		return error_new("'%s' is not a range; write START~STOP, as in 1ms~2ms or 1ms~",
				 value);
	*stop++ = '\0';
	TRY(parse_bound(start, &selection->from));
	return parse_bound(stop, &selection->to);
}

static struct error *add_tids(void *field, const char *value)
{
	struct selection_options *selection = field;
	AUTO_FREE char *copy = copy_string(value);
	for (char *rest = copy; rest;) {
		uint64_t tid;
		TRY(parse_count(text_trim(strsep(&rest, ",;")), &tid));
		if (tid > INT32_MAX)
			return error_new(
				"'%s' holds no thread's id; `tracer report --task` lists them",
				value);
		VEC_PUSH(&selection->tids, (int32_t)tid);
	}
	return NULL;
}

#define AT(member) offsetof(struct reading_options, member)

#define SYMBOLS_ROW \
	{ \
		"with-syms", 0, "DIR", option_string, AT(selection.symbol_directory), \
			"look in DIR for the symbols of stripped files" \
	}

const struct option_spec single_input_rows[] = {
	{ "data", 'd', "DIR", reading_add_input, 0,
	  "read the trace in DIR (default: tracer.data)" },
	SYMBOLS_ROW,
	{ 0 },
};

const struct option_spec merged_input_rows[] = {
	{ "data", 'd', "DIR", reading_add_input, 0,
	  "read a trace or profile (default: tracer.data); several are merged" },
	{ "weight", 0, "N", parse_weight, AT(next_weight), "count the next input N times" },
	SYMBOLS_ROW,
	{ 0 },
};

const struct option_spec extent_rows[] = {
	{ "time-range", 'r', "START~STOP", parse_range, AT(selection),
	  "keep this time: since the start if it has a unit, else as timestamps" },
	{ "tid", 0, "TID,...", add_tids, AT(selection), "keep only these threads" },
	{ 0 },
};

struct error *reading_settle_inputs(struct reading_options *options)
{
	static const char uftrace_directory[] = "uftrace.data";
	if (options->next_weight)
		return error_new(
			"--weight applies to the input after it, and none follows; put it before a -d");
	if (options->inputs.count)
		return NULL;
	if (!access(DEFAULT_TRACE_DIRECTORY, F_OK) || access(uftrace_directory, F_OK))
		return reading_add_input(options, DEFAULT_TRACE_DIRECTORY);
	log_notice("reading %s, since there is no %s", uftrace_directory, DEFAULT_TRACE_DIRECTORY);
	return reading_add_input(options, uftrace_directory);
}

struct error *reading_settle_single_input(struct reading_options *options, const char *command)
{
	TRY(reading_settle_inputs(options));
	if (options->inputs.count > 1)
		return error_new("%s reads a single trace; give -d once", command);
	return NULL;
}

struct error *reading_load_profile(struct reading_options *options,
				   struct profile_load_options loading, struct profile **out)
{
	TRY(reading_settle_inputs(options));
	loading.symbol_directory = options->selection.symbol_directory;
	return profile_load(&options->inputs, &loading, out);
}

bool reading_finds_calls(const char *path)
{
	AUTO(tracer_close) struct tracer_trace *input = library_peek(path);
	return input && trace_content(library_trace(input)) == HOLDS_CALLS;
}

/* Calls that a filter dropped are in the catalog, and the schedule's functions are no calls. */
static bool is_empty(const struct trace *trace)
{
	return trace_content(trace) == HOLDS_CALLS && trace_state(trace) == TRACE_WHOLE &&
	       !trace_info(trace, INFO_PROBES) &&
	       (!trace_catalog(trace)->functions.count || trace_is_schedule(trace, 0));
}

struct error *reading_select(const struct reading_options *options, const char *path,
			     unsigned selection_flags, const char *command,
			     struct tracer_calls **out)
{
	AUTO(tracer_close) struct tracer_trace *input = NULL;
	TRY(library_open(path, &options->selection, selection_flags, &input));
	const struct trace *trace = library_trace(input);
	/* A script gets no rows, but to a person that would look like a fault of the command. */
	if (is_empty(trace))
		return error_as(ERROR_NO_CALLS,
				error_new("%s holds no calls", trace_directory(trace)));
	struct error *error = library_select(input, &options->selection, selection_flags, out);
	if (!error || error->kind != ERROR_WRONG_MODE)
		return error;
	error_free(error);
	return error_as(ERROR_WRONG_MODE,
			error_new("%s needs every call, but %s was recorded with --mode=%s",
				  command, trace_directory(trace), trace_mode_name(trace)));
}

struct error *reading_open(struct reading_options *options, unsigned selection_flags,
			   const char *command, struct tracer_calls **out)
{
	TRY(reading_settle_single_input(options, command));
	return reading_select(options, options->inputs.items[0].path, selection_flags, command,
			      out);
}

char *directory_option_text(const char *directory)
{
	AUTO_FREE char *quoted = text_for_shell(directory);
	return strcmp(directory, DEFAULT_TRACE_DIRECTORY) ? format_string(" -d %s", quoted) :
							    copy_string("");
}

void reading_suggest_replay(const struct reading_options *options, FILE *out, const char *purpose,
			    int32_t tid, uint64_t start, uint64_t end)
{
	AUTO_FREE char *directory = directory_option_text(options->inputs.items[0].path);
	fflush(out);
	log_notice("%s: tracer replay%s --tid %d -r %s~%s", purpose, directory, tid,
		   timestamp_text(start).text, timestamp_text(end).text);
}
