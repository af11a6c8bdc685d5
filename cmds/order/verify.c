#include "cmds/order/verify.h"

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/optimise/order/subject.h"
#include "utils/optimise/order/verdict.h"

#define OBJECTS_SHOWN 10
#define STRAYS_SHOWN 3

struct weights {
	struct profile *profile;
	struct subject *subject; /* NULL if there is no recording to weigh by */
};

static void weights_free(struct weights *weights)
{
	if (weights->subject)
		subject_close(weights->subject);
	if (weights->profile)
		profile_free(weights->profile);
}

static struct error *load_weights(struct reading_options *reading,
				  const struct match_options *match, struct weights *weights)
{
	struct match_options lenient = *match;

	/* Here --min-match is about the link, which may be judged more strictly than a profile. */
	lenient.min_percent = MIN(match->min_percent, DEFAULT_MIN_MATCH);
	TRY(reading_load_profile(reading, (struct profile_load_options){ 0 }, &weights->profile));
	return subject_open(weights->profile, &lenient, "--verify", &weights->subject);
}

/* A recording that merely lies in the directory may be of anything. */
static struct error *find_weights(struct reading_options *reading,
				  const struct match_options *match, struct weights *weights)
{
	if (reading->inputs.count || match->modules.count)
		return load_weights(reading, match, weights);
	if (!is_trace_directory(DEFAULT_TRACE_DIRECTORY))
		return NULL;

	AUTO(error_free) struct error *error = load_weights(reading, match, weights);

	if (error)
		log_message(MESSAGE_NOTICE, error->kind,
			    "not weighing by the calls in " DEFAULT_TRACE_DIRECTORY ": %s",
			    error->message);
	return NULL;
}

void print_share(FILE *stream, const char *what, struct match_share share)
{
	fprintf(stream, "%s: %.1f%% (%s of %s)\n", what, match_percent(share),
		count_text(share.matched).text, count_text(share.total).text);
}

static void print_object(FILE *stream, const struct object_verdict *object, uint64_t all_calls)
{
	AUTO_FREE char *source = text_for_terminal(object->source ?: "(no source known; use -g)");
	size_t shown = log_is_verbose ? SIZE_MAX : STRAYS_SHOWN;

	fprintf(stream, "  %s: %s of %s functions", source, count_text(object->strays.count).text,
		count_text(object->obeyed.total).text);
	if (all_calls)
		fprintf(stream, ", %.1f%% of the calls",
			match_percent((struct match_share){ object->stray_calls, all_calls }));
	for (size_t i = 0; i < MIN(object->strays.count, shown); i++) {
		AUTO_FREE char *name = text_for_terminal(object->strays.items[i]);

		fprintf(stream, "%s%s", i ? ", " : ": ", name);
	}
	fputs(object->strays.count > shown ? ", ...\n" : "\n", stream);
}

static void print_verdict(FILE *stream, const struct order_verdict *verdict)
{
	size_t shown = MIN(verdict->objects.count, log_is_verbose ? SIZE_MAX : OBJECTS_SHOWN);

	print_share(stream, "listed names that the binary has", verdict->names);
	print_share(stream, "listed functions that are in order", verdict->obeyed);
	if (verdict->calls.total)
		print_share(stream, "their calls that are in order", verdict->calls);
	if (shown)
		fputs("not in order, by the source of each object:\n", stream);
	for (size_t i = 0; i < shown; i++)
		print_object(stream, &verdict->objects.items[i], verdict->calls.total);
	if (shown < verdict->objects.count)
		fprintf(stream, "  and %s more, which -v lists\n",
			count_text(verdict->objects.count - shown).text);
}

struct error *verify_order(const char *path, struct reading_options *reading,
			   const struct match_options *match, struct output *output)
{
	__attribute__((cleanup(weights_free))) struct weights weights = { 0 };
	AUTO(build_close) struct build *build = NULL;
	AUTO(order_file_free) struct order_file *file = NULL;

	if (!match->binary)
		return error_new("--verify needs the linked binary; name it with --binary");
	TRY(build_open(match->binary, &build));
	TRY(build_require_symbols(build));
	TRY(order_file_read(path, build, &file));
	TRY(find_weights(reading, match, &weights));

	__attribute__((cleanup(order_verdict_free))) struct order_verdict verdict =
		order_file_verify(file, build, weights.subject ? weights.subject->workload : NULL);
	double by_names = match_percent(verdict.obeyed);
	double by_calls = verdict.calls.total ? match_percent(verdict.calls) : by_names;
	double obeyed = MIN(by_names, by_calls);

	print_verdict(output->stream, &verdict);
	if (obeyed < MAX(match->min_percent, DEFAULT_MIN_MATCH))
		fprintf(output->stream, "likely reason: %s\n", verdict.likely_reason);
	TRY(output_commit(output));
	if (obeyed >= match->min_percent)
		return NULL;
	return error_new("%s obeys only %.1f%% of %s%s, and --min-match is %g%%: probably %s",
			 match->binary, obeyed, path, by_calls < by_names ? " by calls" : "",
			 match->min_percent, verdict.likely_reason);
}
