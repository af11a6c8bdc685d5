/* tracer dump: a trace in the formats of other viewers. */
#include <unistd.h>

#include "cmds/cli/command.h"
#include "cmds/cli/terminal.h"
#include "cmds/options/nameless.h"
#include "cmds/options/output.h"
#include "cmds/options/summary.h"
#include "cmds/options/times.h"
#include "utils/base/log.h"
#include "utils/libtracer/batches.h"
#include "utils/profile/tree/reshape.h"
#include "utils/trace/names.h"
#include "utils/view/viewers.h"

#define FORMAT_CHOICES \
	"plain|chrome|flame-graph|graphviz|mermaid|perfetto|pprof|callgrind|svg|jsonl"

enum format {
	PLAIN,
	CHROME,
	FLAME_GRAPH,
	GRAPHVIZ,
	MERMAID,
	PERFETTO,
	PPROF,
	CALLGRIND,
	SVG,
	JSONL
};

struct dump_options {
	struct reading_options reading;
	int format;
	const char *output;
	uint64_t sample_ns;
	struct event_format_options events;
};

/* A format is written from the events, from their summary, or as jsonl from the calls. */
static const struct format_traits {
	const char *purpose;
	struct error *(*write_events)(struct selection *, const struct event_format_options *,
				      FILE *);
	void (*write_summary)(struct call_summary *, FILE *);
	unsigned selection_flags;
	bool is_binary;
	bool needs_times;
	bool spells_out_stacks;
} formats[] = {
	[PLAIN] = { "dump", .write_events = listing_write,
		    .selection_flags = SELECT_LONGJMP_AS_RETURN },
	[CHROME] = { "the chrome format", .write_events = chrome_write,
		     .selection_flags = SELECT_SCHEDULE_AS_CALLS, .needs_times = true },
	[FLAME_GRAPH] = { "the flame-graph format", .spells_out_stacks = true },
	[GRAPHVIZ] = { "the graphviz format", .write_summary = graphviz_write },
	[MERMAID] = { "the mermaid format", .write_summary = mermaid_write },
	[PERFETTO] = { "the perfetto format", .write_events = perfetto_write,
		       .selection_flags = SELECT_SCHEDULE_AS_CALLS, .is_binary = true,
		       .needs_times = true },
	[PPROF] = { "the pprof format", .is_binary = true, .spells_out_stacks = true },
	[CALLGRIND] = { "the callgrind format", .write_summary = callgrind_write,
			.needs_times = true },
	[SVG] = { "the svg format", .write_summary = svg_write, .needs_times = true,
		  .spells_out_stacks = true },
	[JSONL] = { "the jsonl format", .selection_flags = SELECT_FOR_BATCHES },
};

static void page_if_shown(FILE *out)
{
	if (out == stdout)
		terminal_start_pager();
}

static struct error *dump_events(struct dump_options *options, const struct format_traits *format,
				 FILE *out)
{
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	TRY(reading_open(&options->reading, format->selection_flags, format->purpose, &calls));
	if (format->needs_times)
		TRY(require_times(calls->selection, format->purpose));
	nameless_module_advise(names_lacking_module(calls->selection->catalog));
	page_if_shown(out);
	if (options->format == JSONL)
		return jsonl_write(calls, &options->events, out);
	return format->write_events(calls->selection, &options->events, out);
}

static void fold_deep_recursion(struct call_summary *summary)
{
	struct call_tree *folded =
		call_tree_fold_recursion(summary->tree, summary->labels.all.count);
	if (!folded)
		return;
	log_notice("recursion below depth %d is folded; each function's totals are unchanged",
		   CALL_TREE_FOLD_DEPTH);
	call_tree_free(summary->tree);
	summary->tree = folded;
	summary->roots.items[0].node = call_tree_root(folded);
}

static struct error *dump_summary(struct dump_options *options, const struct format_traits *format,
				  FILE *out)
{
	bool needs_times = format->needs_times || options->sample_ns;
	struct summary_request request = { .purpose = format->purpose,
					   .details = DETAIL_SELF,
					   .needs_paths = format->spells_out_stacks,
					   .needs = PROFILE_CALLS |
						    (needs_times ? PROFILE_TIMES : 0) };
	AUTO(call_summary_free) struct call_summary *summary = NULL;
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	TRY(reading_summarise(&options->reading, &request, &summary, &calls));
	if (format->spells_out_stacks)
		fold_deep_recursion(summary);
	if (options->format == PPROF)
		return pprof_write(summary, out);
	page_if_shown(out);
	if (options->format == FLAME_GRAPH)
		folded_write(summary, options->sample_ns ?: folded_default_period_ns(summary), out);
	else
		format->write_summary(summary, out);
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct dump_options *options = invocation->options;
	const struct format_traits *format = &formats[options->format];
	if (options->events.max_size && options->format != PERFETTO)
		return error_new(
			"--max-size is only for --format perfetto; shorten others with -t or -D");

	bool is_summed = format->write_summary || format->spells_out_stacks;
	AUTO_OUTPUT struct output output = { 0 };
	TRY(output_open(options->output, &output));
	if (format->is_binary && isatty(fileno(output.stream)))
		return error_new("%s is binary, and not for a terminal; name a file with -o",
				 format->purpose);
	TRY((is_summed ? dump_summary : dump_events)(options, format, output.stream));
	return output_commit(&output);
}

static struct error *parse_format(void *field, const char *value)
{
	TRY(refuse_html_format(value));
	/* uftrace's word for text that is not HTML, which chooses no format. */
	return strcmp(value, "normal") ? option_choice(value, FORMAT_CHOICES, field) : NULL;
}

static struct error *parse_max_size(void *field, const char *value)
{
	TRY(option_size(field, value));
	return *(uint64_t *)field ? NULL :
				    error_new("nothing fits in 0 bytes; give a size such as 100M");
}

/* As in uftrace, of two flags the one that is first in enum format wins. */
#define FORMAT_FLAG(parser, format) \
	static struct error *parser(void *field, const char *value) \
	{ \
		(void)value; \
		*(int *)field = MIN(*(int *)field ?: format, format); \
		return NULL; \
	}

FORMAT_FLAG(choose_chrome, CHROME)
FORMAT_FLAG(choose_flame_graph, FLAME_GRAPH)
FORMAT_FLAG(choose_graphviz, GRAPHVIZ)
FORMAT_FLAG(choose_mermaid, MERMAID)

#define AT(member) offsetof(struct dump_options, member)

static const struct option_spec rows[] = {
	{ "format", 0, FORMAT_CHOICES, parse_format, AT(format), "what to write (default: plain)" },
	{ "chrome", 0, NULL, choose_chrome, AT(format), "Trace Event JSON, for chrome://tracing" },
	{ "flame-graph", 0, NULL, choose_flame_graph, AT(format),
	  "folded stacks, for flamegraph.pl" },
	{ "graphviz", 0, NULL, choose_graphviz, AT(format), "the call graph, for dot" },
	{ "mermaid", 0, NULL, choose_mermaid, AT(format), "the call tree, as a Mermaid flowchart" },
	OUTPUT_ROW(AT(output)),
	{ "sample-time", 0, "TIME", option_duration, AT(sample_ns),
	  "the time that one sample of flame-graph stands for" },
	{ "max-size", 0, "SIZE", parse_max_size, AT(events.max_size),
	  "leave out the shortest calls until perfetto's file fits" },
	{ "no-args", 0, NULL, option_set, AT(events.no_args), "leave out arguments and results" },
	{ 0 },
};

const struct command dump_command = {
	.name = "dump",
	.summary = "write the trace in another viewer's format",
	.description =
		"Lists the trace's records, or converts it. chrome and perfetto are timelines, for\n"
		"ui.perfetto.dev. flame-graph, svg and pprof hold the time of each stack. graphviz,\n"
		"mermaid and callgrind hold who called whom, and take a profile as well as a trace.\n"
		"jsonl has a line of JSON for each call, with typed values, for scripts.",
	.examples =
		(const struct command_example[]){
			{ "tracer dump --format perfetto --max-size 100M -o trace.pftrace",
			  "make a timeline that a browser can open" },
			{ "tracer dump --format svg -o flame.svg", "draw a flame graph" },
			{ "tracer dump --format pprof -o profile.pb.gz",
			  "make a profile for go tool pprof" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Output", rows, 0 },
						 READING_GROUPS(AT(reading)),
						 TIMES_GROUP(AT(reading)),
						 { 0 } },
	.options_size = sizeof(struct dump_options),
	.run = run,
};
