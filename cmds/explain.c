/* `tracer explain`: why one call was slow. */
#include <inttypes.h>

#include "cmds/cli/command.h"
#include "cmds/explain/call.h"
#include "cmds/explain/overview.h"
#include "cmds/options/output.h"
#include "cmds/options/reading.h"
#include "cmds/options/summary.h"
#include "utils/base/units.h"

struct explain_options {
	struct reading_options reading;
	const char *output;
	uint64_t nth;
};

static struct error *parse_nth(void *field, const char *value)
{
	TRY(option_count(field, value));
	return *(uint64_t *)field ? NULL :
				    error_new("calls count from the slowest; give at least 1");
}

#define AT(member) offsetof(struct explain_options, member)

static const struct option_spec rows[] = {
	{ "nth", 0, "N", parse_nth, AT(nth),
	  "take the Nth slowest call, as report --slowest lists them" },
	OUTPUT_ROW(AT(output)),
	{ 0 },
};

static struct error *rank(struct selection *selection, const char *function, uint64_t nth,
			  struct call_ranking *ranking)
{
	AUTO_FREE bool *is_wanted = NULL;
	TRY(calls_match(selection, function, "FUNC", &is_wanted));
	TRY(calls_rank(selection, is_wanted, nth, ranking));
	if (!ranking->count && ranking->untimed)
		return error_new("the calls of %s were only counted; record without --throttle",
				 function);
	if (!ranking->count)
		return error_new(
			"there is no call of %s to explain; `tracer report` lists the functions",
			function);
	if (ranking->count < nth)
		return error_new("%s has only %s call%s; give a lower --nth", function,
				 count_text(ranking->count).text, ranking->count == 1 ? "" : "s");
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct explain_options *options = invocation->options;
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	AUTO_OUTPUT struct output output = { 0 };
	struct call_ranking ranking;
	uint64_t nth = options->nth ?: 1;
	bool has_color;
	if (invocation->operands.count > 1)
		return error_new("explain takes one function; quote a name that has spaces");
	if (!invocation->operands.count && options->nth)
		return error_new("--nth counts the calls of a function; name one");
	if (!invocation->operands.count)
		return explain_overview(&options->reading, options->output);
	TRY(reading_open(&options->reading, 0, "explain", &calls));
	struct selection *selection = calls->selection;
	TRY(require_times(selection, "explain"));
	TRY(rank(selection, invocation->operands.items[0], nth, &ranking));
	TRY(open_result(options->output, true, &output, &has_color));
	TRY(explain_call(output.stream, selection, &ranking, nth));
	const struct found_call *call = &ranking.chosen;
	reading_suggest_replay(&options->reading, output.stream, "to see each call in it",
			       selection->catalog->tasks.items[call->task].tid, call->start,
			       call->end);
	return output_commit(&output);
}

const struct command explain_command = {
	.name = "explain",
	.operands = "[FUNC]",
	.summary = "sum up a trace, or say why a call was slow",
	.description =
		"With no FUNC, sums up the trace on one screen: where the time went, the hottest "
		"functions, the calls that were far slower than usual, and the contended locks.\n"
		"\n"
		"With FUNC, sets its slowest call beside the typical one, and names the callees that "
		"account for the difference. Their time is split into running, waiting, being "
		"pre-empted and tracing. In a trace from 'record --locks' it also names the thread "
		"that ended each long wait, says what that was doing, and follows the chain.\n"
		"\n"
		"The options that select calls only choose among those of FUNC. The one that is "
		"chosen is shown whole.",
	.examples =
		(const struct command_example[]){
			{ "tracer explain", "a first look at a trace" },
			{ "tracer explain main", "where a call's time went" },
			{ "tracer explain handle_request --nth 2", "the second slowest request" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ READING_GROUPS(AT(reading)),
						 { "Explanation", rows, 0 },
						 { 0 } },
	.options_size = sizeof(struct explain_options),
	.run = run,
};
