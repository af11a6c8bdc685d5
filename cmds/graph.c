/* tracer graph: calls merged by path. */
#include <inttypes.h>

#include "cmds/cli/command.h"
#include "cmds/graph/print.h"
#include "cmds/options/output.h"
#include "cmds/options/summary.h"
#include "cmds/options/times.h"
#include "utils/base/log.h"
#include "utils/base/text.h"

struct graph_options {
	struct reading_options reading;
	const char *fields;
	const char *output;
	bool shows_tasks;
	bool shows_source;
};

/* `typed` is a displayed name or a symbol. */
static uint32_t find_function(const struct labels *labels, const char *typed,
			      enum demangle_mode mode)
{
	AUTO_FREE char *demangled = demangle(typed, mode);
	AUTO_FREE char *name = text_for_terminal(demangled);
	return labels_find(labels, name);
}

/* Whether uftrace would blame the filters for a missing graph. */
static bool deserves_hint(const struct filter_options *filter)
{
	VEC_FOR_EACH (argument, &filter->arguments)
		if (strchr("FNT", argument->option))
			return true;
	return filter->depth || filter->min_time_ns;
}

/* To uftrace this is an answer and no failure, so scripts expect it on stdout. */
static void print_no_graph(const struct labels *labels, const char *typed, bool is_filtered,
			   FILE *out)
{
	AUTO_FREE char *name = text_for_terminal(typed);
	fprintf(out, "tracer: cannot find graph for '%s'\n%s", name,
		is_filtered ? "\t please check your filter settings.\n" : "");
	struct near_names near = { .typed = name };
	VEC_FOR_EACH (entry, &labels->by_name.entries)
		near_names_offer(&near, entry->key);
	AUTO_FREE char *names = near_names_list(&near, "");
	fflush(out);
	if (names)
		log_notice("did you mean %s?", names);
}

static void print_title(const struct call_summary *summary, uint32_t label,
			const struct call_root *root, FILE *out)
{
	fprintf(out, "# Function Call Graph for '%s' (session: %016" PRIx64 ")\n",
		labels_name(&summary->labels, label), root->session);
}

/* A program has no address, and as in uftrace it shows that of its first call. */
static void print_whole(struct call_summary *summary, const struct call_root *root,
			const struct graph_style *style)
{
	const struct call_node *nodes = summary->tree->nodes.items, *top = &nodes[root->node];
	struct label *labels = summary->labels.all.items;
	if (!top->first_child)
		return;
	labels[top->label].address =
		call_node_label(summary->tree, top->first_child, &summary->labels)->address;
	print_title(summary, top->label, root, style->out);
	print_call_tree(summary->tree, root->node, &summary->labels, style);
}

static void print_function(const struct call_summary *summary, const struct call_root *root,
			   uint32_t label, const struct graph_style *style)
{
	AUTO_VEC u32_vec calls = { 0 };
	call_summary_find_calls(summary, root->node, label, &calls);
	if (!calls.count)
		return;
	print_title(summary, label, root, style->out);
	print_backtraces(summary, &calls, style);
	AUTO(call_tree_free) struct call_tree *callees = call_summary_callees(summary, &calls);
	print_call_tree(callees, call_tree_root(callees), &summary->labels, style);
}

static struct error *run_calls(struct graph_options *options, const char *function)
{
	struct graph_style style = { .shows_source = options->shows_source };
	TRY(call_fields_parse(options->fields, FIELD_BIT(CALL_FIELD_TOTAL), &style.fields));
	unsigned details = call_fields_details(style.fields);
	if (function || options->shows_source)
		details |= DETAIL_VARIANT | (function ? DETAIL_OVERLOADS : 0);
	bool needs_extremes = details & DETAIL_EXTREMES;
	struct summary_request request = { .purpose = needs_extremes ?
							      "graph with a min or max field" :
							      "graph",
					   .grouping = GROUP_BY_IMAGE,
					   .merges_inputs = true,
					   .details = details,
					   .needs_paths = needs_extremes,
					   .needs = PROFILE_CALLS };
	AUTO(call_summary_free) struct call_summary *summary = NULL;
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	options->reading.selection.filter.focus = function;
	TRY(reading_summarise(&options->reading, &request, &summary, &calls));
	if (calls && options->shows_source)
		warn_without_sources(calls->selection->catalog);
	const struct selection_options *selected = &options->reading.selection;
	uint32_t label = function ? find_function(&summary->labels, function,
						  selected->filter.style.demangle) :
				    NO_INDEX;
	if (!summary->has_paths)
		log_notice("a profile knows callers but no paths, so each function's callees are "
			   "listed once, summed over all its calls");

	AUTO_OUTPUT struct output output = { 0 };
	TRY(open_result(options->output, true, &output, &style.in_color));
	style.out = output.stream;
	if (function ? label == NO_INDEX : !summary->labels.by_name.entries.count) {
		print_no_graph(&summary->labels, function ?: "_start",
			       deserves_hint(&selected->filter), style.out);
		return output_commit(&output);
	}
	/* The newest image comes first, as with uftrace. */
	for (size_t index = summary->roots.count; index--;) {
		if (function)
			print_function(summary, &summary->roots.items[index], label, &style);
		else
			print_whole(summary, &summary->roots.items[index], &style);
	}
	return output_commit(&output);
}

static struct error *run(struct invocation *invocation)
{
	struct graph_options *options = invocation->options;
	const string_vec *operands = &invocation->operands;
	if (operands->count > 1)
		return error_new(
			"graph takes one function, but got '%s' too; choose several with -F",
			operands->items[1]);
	if (!options->shows_tasks)
		return run_calls(options, operands->count ? operands->items[0] : NULL);
	if (operands->count)
		return error_new("--task shows threads, not functions; leave out '%s' or --task",
				 operands->items[0]);

	uint64_t fields;
	TRY(task_fields_parse(options->fields, &fields));
	AUTO(tracer_calls_free) struct tracer_calls *calls = NULL;
	TRY(reading_open(&options->reading, SELECT_SCHEDULE_AS_CALLS, "graph --task", &calls));
	AUTO_OUTPUT struct output output = { 0 };
	bool in_color = false;
	TRY(open_result(options->output, true, &output, &in_color));
	TRY(print_task_graph(calls, fields, in_color, output.stream));
	return output_commit(&output);
}

#define AT(member) offsetof(struct graph_options, member)

static const struct option_spec rows[] = {
	{ "output-fields", 'f', "FIELD,...", option_string, AT(fields),
	  "total (default), self, addr, call, size, {total,self}-{avg,max,min}; + adds" },
	{ "srcline", 0, NULL, option_set, AT(shows_source), "show where each function is defined" },
	{ "task", 0, NULL, option_set, AT(shows_tasks), "show the tree of processes and threads" },
	OUTPUT_ROW(AT(output)),
	TEXT_FORMAT_ROW,
	{ 0 },
};

const struct command graph_command = {
	.name = "graph",
	.operands = "[FUNC]",
	.summary = "show the calls as a tree, merged by path",
	.description =
		"Prints one tree for each process image, with the time and the number of calls of\n"
		"each path. An only callee stands right below its caller.\n\n"
		"With FUNC, prints each stack that led to it, and then the tree below it.",
	.examples =
		(const struct command_example[]){
			{ "tracer graph -t 1ms",
			  "show where the time went, without the short calls" },
			{ "tracer graph main -f +self", "show one function's callers and callees" },
			{ "tracer graph --task", "show which process started which" },
			{ 0 },
		},
	.groups = (const struct option_group[]){ { "Output", rows, 0 },
						 MERGING_GROUPS(AT(reading)),
						 TIMES_GROUP(AT(reading)),
						 { 0 } },
	.options_size = sizeof(struct graph_options),
	.run = run,
};
