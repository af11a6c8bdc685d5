/* tracer graph: calls merged by path. */
#include <inttypes.h>

#include "cmds/cli/command.h"
#include "cmds/graph/print.h"
#include "cmds/options/output.h"
#include "cmds/options/summary.h"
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
static struct error *find_function(const struct labels *labels, const char *typed,
				   enum demangle_mode mode, uint32_t *label)
{
	AUTO_FREE char *demangled = demangle(typed, mode);
	AUTO_FREE char *name = text_for_terminal(demangled);
	*label = labels_find(labels, name);
	if (*label != NO_INDEX)
		return NULL;
	struct near_names near = { .typed = name };
	VEC_FOR_EACH (entry, &labels->by_name.entries)
		near_names_offer(&near, entry->key);
	AUTO_FREE char *names = near_names_list(&near, "");
	struct error *error = error_new("cannot find graph for '%s'", typed);
	return names ? error_hint(error, "did you mean %s?", names) :
		       error_hint(
			       error,
			       "'tracer report' with the same filters lists those that can be shown");
}

static void print_title(const struct call_summary *summary, uint32_t label,
			const struct call_root *root, FILE *out)
{
	fprintf(out, "# Function Call Graph for '%s' (session: %016" PRIx64 ")\n",
		labels_name(&summary->labels, label), root->session);
}

static void print_whole(const struct call_summary *summary, const struct call_root *root,
			const struct graph_style *style)
{
	const struct call_node *top = &summary->tree->nodes.items[root->node];
	if (!top->first_child)
		return;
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
	bool needs_extremes = style.fields & EXTREME_FIELDS;
	struct summary_request request = { .purpose = needs_extremes ?
							      "graph with a min or max field" :
							      "graph",
					   .grouping = GROUP_BY_IMAGE,
					   .merges_inputs = true,
					   .keeps_extremes = needs_extremes,
					   .needs_paths = needs_extremes,
					   .needs = PROFILE_CALLS };
	AUTO(call_summary_free) struct call_summary *summary = NULL;
	AUTO(selection_close) struct selection *selection = NULL;
	TRY(reading_summarise(&options->reading, &request, &summary, &selection));
	if (selection && options->shows_source)
		warn_without_sources(selection->catalog);
	uint32_t label = NO_INDEX;
	if (function)
		TRY(find_function(&summary->labels, function,
				  options->reading.selection.filter.style.demangle, &label));
	if (!summary->has_paths)
		log_notice("a profile knows callers but no paths, so each function's callees are "
			   "listed once, summed over all its calls");

	AUTO_OUTPUT struct output output = { 0 };
	TRY(open_result(options->output, true, &output, &style.in_color));
	style.out = output.stream;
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

	AUTO(selection_close) struct selection *selection = NULL;
	TRY(reading_open(&options->reading, SELECT_SCHEDULE_AS_CALLS, "graph --task", &selection));
	AUTO_OUTPUT struct output output = { 0 };
	bool in_color = false;
	TRY(open_result(options->output, true, &output, &in_color));
	TRY(print_task_graph(selection, in_color, output.stream));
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
						 { 0 } },
	.options_size = sizeof(struct graph_options),
	.run = run,
};
