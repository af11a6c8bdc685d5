/* tracer tui: the graph, the report and the run info of a trace, to browse in a terminal. */
#include <unistd.h>

#include "cmds/cli/command.h"
#include "cmds/info/print.h"
#include "cmds/options/summary.h"
#include "cmds/options/times.h"
#include "cmds/tui/browser.h"
#include "utils/base/text.h"

#define GRAPH_FIELDS FIELD_BIT(CALL_FIELD_TOTAL)
#define REPORT_FIELDS (GRAPH_FIELDS | FIELD_BIT(CALL_FIELD_SELF) | FIELD_BIT(CALL_FIELD_CALLS))

struct tui_options {
	struct reading_options reading;
	struct browser_options browser;
	const char *fields;
};

static char *describe_trace(const struct trace *trace)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	info_print(trace, false, stream);
	fclose(stream);
	return text;
}

static struct error *run(struct invocation *invocation)
{
	struct tui_options *options = invocation->options;
	struct browser_options *browser = &options->browser;
	bool in_report = browser->starts_in_report;
	TRY(call_fields_parse(in_report ? NULL : options->fields, GRAPH_FIELDS,
			      &browser->graph_fields));
	TRY(call_fields_parse(in_report ? options->fields : NULL, REPORT_FIELDS,
			      &browser->report_fields));
	if (in_report && options->fields && strcmp(options->fields, "all") == 0)
		browser->report_fields = REPORT_USUAL_FIELDS;
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_new("tui needs a terminal; for a pipe or a file, use graph or report");

	struct summary_request request = { .purpose = "tui",
					   .grouping = GROUP_BY_IMAGE,
					   .details =
						   DETAIL_SELF | DETAIL_EXTREMES | DETAIL_VARIANT,
					   .needs = PROFILE_CALLS };
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	AUTO(call_summary_free) struct call_summary *summary = NULL;
	TRY(reading_summarise(&options->reading, &request, &summary, &calls));
	browser->input = options->reading.inputs.items[0].path;
	if (calls)
		return browse(summary, browser, describe_trace(library_trace(calls->trace)));

	/* Another tool's profile is no trace, and has no run info. */
	AUTO(tracer_close) struct tracer_trace *input = library_peek(browser->input);
	return browse(summary, browser, input ? describe_trace(library_trace(input)) : NULL);
}

static struct error *parse_sort_keys(void *field, const char *value)
{
	AUTO_FREE char *copy = copy_string(value);
	for (char *rest = copy; rest;) {
		const char *name = text_trim(strsep(&rest, ","));
		size_t key = SORT_BY_NAME;
		if (strcmp(name, "func") != 0)
			TRY(call_field_find(name, "sort key", &key));
		VEC_PUSH((u32_vec *)field, key);
	}
	return NULL;
}

#define AT(member) offsetof(struct tui_options, member)

static const struct option_spec rows[] = {
	{ "output-fields", 'f', "FIELD,...", option_string, AT(fields),
	  "the first view's columns, as for graph" },
	{ "report", 0, NULL, option_set, AT(browser.starts_in_report), "start in the report" },
	{ "sort", 's', "KEY,...", parse_sort_keys, AT(browser.sort_keys),
	  "sort the report by these fields, or func (default: the first column)" },
	{ 0 },
};

const struct command tui_command = {
	.name = "tui",
	.summary = "browse the graph and the report in a terminal",
	.description =
		"Shows the call graph, the report and the trace's run info. Arrows move, Enter folds,\n"
		"/ searches, g shows one function's callers and callees, G the whole graph, R the\n"
		"report and I the run info. h lists every key, and q quits.",
	.examples =
		(const struct command_example[]){
			{ "tracer tui -t 10us", "browse the calls that took some time" },
			{ "tracer tui --report -s self",
			  "start from the functions that did the work" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Views", rows, 0 },
						 READING_GROUPS(AT(reading)),
						 TIMES_GROUP(AT(reading)),
						 { 0 } },
	.options_size = sizeof(struct tui_options),
	.run = run,
};
