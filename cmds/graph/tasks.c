/* `graph --task`: which process started which threads and processes. */
#include <inttypes.h>

#include "cmds/graph/print.h"
#include "cmds/options/fields.h"
#include "utils/base/text.h"
#include "utils/profile/task_times.h"

#define LEVEL_WIDTH 6

enum { TOTAL, SELF, TID };

/* A heading is as wide as its column. */
static const struct {
	const char *name;
	const char *heading;
} columns[] = {
	[TOTAL] = { "total", "TOTAL TIME" },
	[SELF] = { "self", " SELF TIME" },
	[TID] = { "tid", "   TID  " },
};

struct error *task_fields_parse(const char *text, uint64_t *fields)
{
	return fields_parse(FIELD_NAMES(columns), text, FIELD_BIT(COUNT_OF(columns)) - 1, fields);
}

/* A thread through all its images. Its index is its label in the tree. */
struct thread {
	const struct task *task; /* the last */
	uint64_t first_ns, last_ns;
	uint64_t off_cpu_ns, own_ns;
	uint32_t node;
};

/* Tasks come one after another, so they share one sink. */
struct task_graph {
	struct walk_visitor visitor;
	struct event_sink sink;
	const struct selection *selection;
	VEC(struct thread) threads;
	struct thread *current;
	struct map by_tid; /* -> index + 1 */
	struct call_tree *tree;
	const uint64_t *own_ns; /* by task; NULL for measured times */
};

static void add_off_cpu_time(struct event_sink *sink, const struct event_batch *batch)
{
	struct task_graph *self = CONTAINER_OF(sink, struct task_graph, sink);
	const struct arc *arcs = self->selection->catalog->arcs.items;
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		if (event.kind != EVENT_NOTE &&
		    selection_counts_wait(self->selection, arcs[event.arc].function))
			self->current->off_cpu_ns += event_opens(event) ? -event.time : event.time;
	}
}

static void finish(struct event_sink *sink)
{
	CONTAINER_OF(sink, struct task_graph, sink)->current = NULL;
}

static struct thread *find_thread(const struct task_graph *self, int32_t tid)
{
	const uint64_t *position = map_find(&self->by_tid, tid);
	return position ? &self->threads.items[*position - 1] : NULL;
}

/* Those that --tid leaves out are listed too, with no times. */
static void add_thread(struct task_graph *self, uint32_t index)
{
	const struct task *task = &self->selection->catalog->tasks.items[index];
	struct task_summary span = trace_task_summary(self->selection->trace, index);
	if (!find_thread(self, task->tid)) {
		const struct thread *parent =
			find_thread(self, task->tid == task->pid ? task->parent_pid : task->pid);
		uint32_t node = call_tree_child(self->tree, parent ? parent->node : NO_NODE,
						self->threads.count);
		self->tree->first_ns.items[node] = span.first_ns;
		VEC_PUSH(&self->threads,
			 { .first_ns = span.first_ns, .last_ns = span.first_ns, .node = node });
		*map_at(&self->by_tid, task->tid) = self->threads.count;
	}
	struct thread *thread = find_thread(self, task->tid);
	thread->task = task;
	thread->own_ns += self->own_ns ? self->own_ns[index] : 0;
	if (walk_limits_have_thread(&self->selection->limits, task->tid))
		thread->last_ns = MAX(thread->last_ns, span.last_ns);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t index)
{
	struct task_graph *self = CONTAINER_OF(visitor, struct task_graph, visitor);
	self->current = find_thread(self, self->selection->catalog->tasks.items[index].tid);
	return &self->sink;
}

/* `cells` has a text for each column, or is NULL for blanks. */
static void print_cells(uint64_t fields, const struct number_text *cells, FILE *out)
{
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (fields & FIELD_BIT(i))
			fprintf(out, "  %*s", (int)strlen(columns[i].heading),
				cells ? cells[i].text : "");
	fputs(fields ? " : " : "", out);
}

static void print_heading(uint64_t fields, FILE *out)
{
	const char *gap = "# ";
	fputs("========== TASK GRAPH ==========\n", out);
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (fields & FIELD_BIT(i)) {
			fprintf(out, "%s%s", gap, columns[i].heading);
			gap = "  ";
		}
	fputs(fields ? "   TASK NAME\n" : "", out);
}

static void print_threads(const struct task_graph *self, uint64_t fields, bool in_color, FILE *out)
{
	const struct call_node *nodes = self->tree->nodes.items;
	bool has_times = trace_has_times(self->selection->trace);
	AUTO_VEC VEC(char) indent = { 0 };
	VEC_RESERVE(&indent, LEVEL_WIDTH);
	const struct task *previous = NULL;
	for (struct call_walk at = call_walk_below(self->tree, NO_NODE); at.node;
	     call_walk_next(&at)) {
		uint32_t node = at.node;
		const struct thread *thread = &self->threads.items[nodes[node].label];
		const struct task *task = thread->task;
		bool is_root = !nodes[node].parent, is_process = task->tid == task->pid;
		indent.count = is_root ? 0 : (at.depth - 2) * LEVEL_WIDTH;
		if (previous && !is_root && previous->pid != task->pid) {
			print_cells(fields, NULL, out);
			fprintf(out, "%.*s |    \n", (int)indent.count, indent.items);
		}
		previous = task;

		uint64_t total_ns =
			has_times ? MAX(thread->last_ns - thread->first_ns, thread->own_ns) : 0;
		uint64_t self_ns = self->own_ns ? thread->own_ns :
						  total_ns - MIN(total_ns, thread->off_cpu_ns);
		AUTO_FREE char *name = text_for_terminal(task->name);
		bool is_green = in_color && !is_process;
		struct number_text cells[COUNT_OF(columns)] = {
			[TOTAL] = duration_text(total_ns, in_color),
			[SELF] = duration_text(self_ns, in_color),
		};
		sprintf(cells[TID].text, "[%6" PRId32 "]", task->tid);
		print_cells(fields, cells, out);
		fprintf(out, "%.*s%s%s%s%s\n", (int)indent.count, indent.items,
			is_root	   ? "" :
			is_process ? " +----" :
				     " +-",
			is_green ? COLOR_GREEN : "", name, is_green ? COLOR_RESET : "");
		if (!is_root)
			VEC_APPEND(&indent, nodes[node].next_sibling ? " |    " : "      ",
				   LEVEL_WIDTH);
	}
}

struct error *print_task_graph(struct tracer_calls *calls, uint64_t fields, bool in_color,
			       FILE *out)
{
	struct selection *selection = calls->selection;
	/* A lifetime is whole whatever calls are selected, so the work and waits in it must be too.
	 */
	struct selection_options everything = { .times = selection->options->times };
	AUTO(tracer_calls_free) struct tracer_calls *all = NULL;
	AUTO_FREE uint64_t *own_ns = NULL;
	TRY(library_select(calls->trace, &everything, SELECT_OWN_TIMES, &all));
	struct selection *whole = all->selection;
	whole->limits.tids = selection->limits.tids;
	whole->limits.tid_count = selection->limits.tid_count;
	TRY(task_own_times(whole, &own_ns));
	AUTO(call_tree_free) struct call_tree *tree = call_tree_new(DETAIL_FIRST);
	struct task_graph graph = { .visitor.open_task = open_task,
				    .sink = { add_off_cpu_time, finish },
				    .selection = selection,
				    .tree = tree,
				    .own_ns = own_ns };
	for (uint32_t task = 0; task < selection->catalog->tasks.count; task++)
		add_thread(&graph, task);
	struct error *error = own_ns ? NULL :
				       trace_walk(selection->trace,
						  &(struct walk_options){ .limits = whole->limits },
						  &graph.visitor);
	call_tree_finish(tree);
	print_heading(fields, out);
	print_threads(&graph, fields, in_color, out);
	putc('\n', out);
	VEC_FREE(&graph.threads);
	map_free(&graph.by_tid);
	return error;
}
