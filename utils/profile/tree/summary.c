#include "utils/profile/tree/summary.h"

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/profile/tree/builder.h"
#include "utils/profile/tree/reshape.h"

struct trace_adder {
	struct walk_visitor visitor;
	struct call_summary *summary;
	struct arc_labels arcs;
	uint64_t weight;
	uint32_t *root_of_task;
};

struct call_summary *call_summary_new(enum call_grouping grouping, unsigned details)
{
	struct call_summary *summary = NEW(struct call_summary);
	summary->grouping = grouping;
	summary->tree = call_tree_new(details);
	summary->has_paths = true;
	summary->has_times = true;
	return summary;
}

void call_summary_free(struct call_summary *summary)
{
	labels_free(&summary->labels);
	call_tree_free(summary->tree);
	if (summary->graph)
		call_graph_free(summary->graph);
	VEC_FREE(&summary->roots);
	string_map_free(&summary->root_by_program);
	free(summary->command);
	free(summary->recorder);
	free(summary);
}

static uint32_t root_for(struct call_summary *summary, const char *program, uint64_t session)
{
	const char *key = summary->grouping == GROUP_ALL ? "" : program;
	uint64_t *position = &string_map_at(&summary->root_by_program, key)->value;
	if (!*position || summary->grouping == GROUP_BY_IMAGE) {
		uint32_t label = labels_add_program(&summary->labels, program);
		VEC_PUSH(&summary->roots,
			 { call_tree_child(summary->tree, NO_NODE, label), session });
		*position = summary->roots.count;
	}
	return summary->roots.items[*position - 1].node;
}

static uint32_t *assign_roots(struct call_summary *summary, const struct trace *trace)
{
	const struct catalog *catalog = trace_catalog(trace);
	uint32_t *root_of_task = NEW_ARRAY(uint32_t, catalog->tasks.count);
	AUTO_MAP struct map by_process = { 0 };
	AUTO_MAP struct map by_image = { 0 }; /* pid and executable -> the latest such root */
	for (size_t index = 0; index < catalog->tasks.count; index++) {
		const struct task *task = &catalog->tasks.items[index];
		uint64_t *root = map_at(&by_process, task->session ?: task->process);
		if (!*root && task->is_forked && !task->session)
			*root = *map_at(&by_image, map_pair(task->parent_pid, task->executable));
		if (!*root)
			*root = root_for(summary, catalog->modules.items[task->executable].path,
					 trace_session_of(trace, task));
		*map_at(&by_image, map_pair(task->pid, task->executable)) = *root;
		root_of_task[index] = *root;
	}
	return root_of_task;
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct trace_adder *self = CONTAINER_OF(visitor, struct trace_adder, visitor);
	self->summary->thread_count++;
	return call_tree_sink(self->summary->tree, self->root_of_task[task], task, &self->arcs,
			      self->weight);
}

/* A recording that has not ended does not say. */
static uint64_t elapsed_ns_of(const struct trace *trace)
{
	uint64_t elapsed_ns;
	AUTO(error_free)
	struct error *error = parse_duration(trace_info(trace, INFO_ELAPSED) ?: "", &elapsed_ns);
	return error ? trace_last_ns(trace) - trace_first_ns(trace) : elapsed_ns;
}

static void share_labels(struct call_summary *summary)
{
	struct call_tree *tree = summary->tree;
	for (size_t node = 0; node < tree->nodes.count; node++)
		if (tree->variants.items[node])
			tree->nodes.items[node].label =
				call_node_label(tree, node, &summary->labels)->shared;
}

struct error *call_summary_add_trace(struct call_summary *summary, struct selection *selection,
				     uint64_t weight)
{
	const struct trace *trace = selection->trace;
	if (!summary->command) {
		summary->command = text_for_terminal(trace_info(trace, INFO_COMMAND_LINE) ?: "");
		summary->recorder = trace_recorder_version(trace);
	}
	summary->has_times &= trace_has_times(trace);
	summary->duration_ns += trace_last_ns(trace) - trace_first_ns(trace);
	summary->elapsed_ns += elapsed_ns_of(trace);

	if (selection->catalog->tasks.count > 1)
		call_tree_keep(summary->tree, DETAIL_FIRST);
	AUTO_FREE uint32_t *root_of_task = assign_roots(summary, trace);
	struct trace_adder adder = { .visitor.open_task = open_task,
				     .summary = summary,
				     .weight = weight,
				     .root_of_task = root_of_task };
	arc_labels_init(&adder.arcs, &summary->labels, selection->catalog, selection->names);
	adder.arcs.keeps_overloads = summary->tree->details & DETAIL_OVERLOADS;
	struct error *error = selection_walk_to_sum(selection, &adder.visitor);
	AUTO_VEC counted_calls_vec counted = { 0 };
	selection_counted_calls(selection, &counted);
	if (call_tree_add_counted(summary->tree, &adder.arcs, &counted, weight))
		log_notice(
			"%s was throttled: calls are exact by function and caller, but shared among longer paths by their times",
			trace_directory(trace));
	summary->has_own_times |= selection->own_times != NULL;
	if (adder.arcs.keeps_overloads)
		share_labels(summary);
	arc_labels_free(&adder.arcs);
	return error;
}

static void forget_times(struct call_summary *summary)
{
	struct call_tree *tree = summary->tree;
	summary->duration_ns = 0;
	VEC_FOR_EACH (node, &tree->nodes)
		node->total_ns = 0;
	VEC_FOR_EACH (self_ns, &tree->self_ns)
		*self_ns = 0;
	VEC_FOR_EACH (extremes, &tree->extremes)
		*extremes = (struct call_extremes){ 0 };
}

void call_summary_finish(struct call_summary *summary)
{
	if (!summary->roots.count)
		root_for(summary, "[unknown]", 0);
	call_tree_finish(summary->tree);
	if (!summary->has_times)
		forget_times(summary);
	struct call_node *nodes = summary->tree->nodes.items;
	VEC_FOR_EACH (root, &summary->roots) {
		struct call_node *top = &nodes[root->node];
		top->calls = 1;
		for (uint32_t child = top->first_child; child; child = nodes[child].next_sibling)
			top->total_ns += nodes[child].total_ns;
	}
}

const struct call_graph *call_summary_graph(struct call_summary *summary)
{
	if (!summary->graph)
		summary->graph = call_graph_of_tree(summary->tree, summary->labels.all.count);
	return summary->graph;
}

void call_summary_find_calls(const struct call_summary *summary, uint32_t root, uint32_t label,
			     u32_vec *calls)
{
	const struct call_tree *tree = summary->tree;
	if (summary->has_paths) {
		call_tree_find(tree, root, label, calls);
		return;
	}
	VEC_FOR_EACH (node, &tree->nodes)
		if (node->label == label)
			VEC_PUSH(calls, node - tree->nodes.items);
}

struct call_tree *call_summary_callees(const struct call_summary *summary, const u32_vec *calls)
{
	if (summary->has_paths)
		return call_tree_overlay(summary->tree, calls);
	return call_graph_spanning_tree(summary->graph,
					summary->tree->nodes.items[calls->items[0]].label);
}

static const char *profiled_program(const struct profile *profile)
{
	uint32_t module = 0;
	AUTO(error_free) struct error *error = profile_pick_module(profile, NULL, &module);
	return error ? "[unknown]" : profile->catalog->modules.items[module].path;
}

static void add_profile_calls(struct call_graph *graph, const struct profile *profile,
			      const uint32_t *label_of, uint32_t root)
{
	VEC_FOR_EACH (call, &profile->calls) {
		uint32_t caller = call->caller == NO_INDEX ? root : label_of[call->caller];
		struct call_edge *edge = call_graph_edge(graph, caller, label_of[call->callee]);
		edge->calls += call->count;
		edge->total_ns += call->total;
		edge->outermost_ns += call->total;
		edge->self_ns += call->self;
		if (caller == root)
			graph->functions.items[root].total_ns += call->total;
	}
}

struct call_summary *call_summary_of_profile(const struct profile *profile, enum demangle_mode mode)
{
	const struct catalog *catalog = profile->catalog;
	struct call_summary *summary = NEW(struct call_summary);
	summary->has_times = profile->contents & PROFILE_TIMES;
	summary->has_own_times = profile->contents & PROFILE_OWN_TIMES;
	summary->command = copy_string("");
	summary->recorder = copy_string("");
	struct call_graph *graph = summary->graph = call_graph_new();
	uint32_t root = labels_add_program(&summary->labels, profiled_program(profile));
	VEC_PUSH(&graph->functions, { .calls = 1 });

	AUTO(names_free) struct names *names = names_new(catalog, mode);
	AUTO_FREE uint32_t *label_of = NEW_ARRAY(uint32_t, catalog->functions.count);
	for (uint32_t function = 0; function < catalog->functions.count; function++) {
		label_of[function] = labels_add_function(
			&summary->labels, names_function(names, function), catalog, function);
		VEC_RESIZE(&graph->functions, summary->labels.all.count);
		struct call_totals *totals = &graph->functions.items[label_of[function]];
		totals->calls += profile->stats.items[function].calls;
		totals->total_ns += profile->stats.items[function].total;
		totals->self_ns += profile->stats.items[function].self;
	}
	add_profile_calls(graph, profile, label_of, root);
	summary->tree = call_graph_spanning_tree(graph, root);
	VEC_PUSH(&summary->roots, { .node = call_tree_root(summary->tree) });
	return summary;
}
