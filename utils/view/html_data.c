/* The data that page/ shows. Tables are objects of equally long arrays, which parse quickly. */
#include <inttypes.h>

#include "utils/base/log.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/profile/tree/reshape.h"
#include "utils/view/durations.h"
#include "utils/view/html.h"
#include "utils/view/long_frames.h"

/* Together these stay under 20 MB. */
#define FUNCTION_BYTES (6 * MIB)
#define MOST_EDGES 120000
#define MOST_FLAME_FRAMES 50000
#define MOST_TIMELINE_CALLS 200000
#define MOST_THREADS 5000

#define BYTES_BESIDE_A_NAME 40
/* d3-flame-graph recurses, and a browser's stack is small. */
#define DEEPEST_FLAME_FRAME 2000

struct page {
	struct call_summary *summary;
	json_t *data;
	json_t *notes;
	int32_t *row_of_label; /* in the table of functions, or -1 */
	uint64_t shortest_function_ns; /* no part may show a function that the table lacks */
};

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static json_t *add_member(json_t *object, const char *key, json_t *member)
{
	json_object_set_new(object, key, member);
	return member;
}

#define ADD_COLUMN(table, name) add_member(table, name, json_array())

static void append(json_t *column, int64_t number)
{
	json_array_append_new(column, json_integer(number));
}

static void append_count(json_t *column, uint64_t count)
{
	append(column, (int64_t)MIN(count, INT64_MAX));
}

static void note_dropped(struct page *page, const char *part, uint64_t shown, uint64_t all,
			 const char *things, uint64_t shortest_ns)
{
	if (shown < all)
		json_array_append_new(page->notes,
				      json_sprintf("The %s leaves out %s of %s %s, those under %s.",
						   part, count_text(all - shown).text,
						   count_text(all).text, things,
						   cutoff_text(shortest_ns).text));
}

static void add_functions(struct page *page)
{
	const struct labels *labels = &page->summary->labels;
	const struct call_totals *totals = call_summary_graph(page->summary)->functions.items;
	AUTO_FREE struct durations *bytes = NEW(struct durations);
	for (uint32_t label = 0; label < labels->all.count; label++)
		durations_add(bytes, totals[label].total_ns,
			      labels->all.items[label].name_length + BYTES_BESIDE_A_NAME);
	if (page->summary->has_times)
		page->shortest_function_ns = durations_cutoff_ns(bytes, FUNCTION_BYTES);

	json_t *table = add_member(page->data, "functions", json_object());
	json_t *name = ADD_COLUMN(table, "name"), *module = ADD_COLUMN(table, "module");
	json_t *in_program = ADD_COLUMN(table, "inProgram"), *calls = ADD_COLUMN(table, "calls");
	json_t *total = ADD_COLUMN(table, "total"), *self = ADD_COLUMN(table, "self");
	uint64_t all_calls = 0, count = 0;
	for (uint32_t index = 0; index < labels->all.count; index++) {
		const struct label *label = &labels->all.items[index];
		page->row_of_label[index] = -1;
		if (label->is_root)
			continue;
		count++;
		all_calls += totals[index].calls;
		if (totals[index].total_ns < page->shortest_function_ns)
			continue;
		page->row_of_label[index] = (int32_t)json_array_size(name);
		json_array_append_new(name, json_string(label->name));
		append(module, label->module);
		append(in_program, label->in_program);
		append_count(calls, totals[index].calls);
		append_count(total, totals[index].total_ns);
		append_count(self, totals[index].self_ns);
	}
	set_number(page->data, "calls", all_calls);
	set_number(page->data, "functionCount", count);
	note_dropped(page, "table", json_array_size(name), count, "functions",
		     page->shortest_function_ns);

	json_t *modules = ADD_COLUMN(page->data, "modules");
	VEC_FOR_EACH (entry, &labels->modules.entries)
		json_array_append_new(modules, json_string(text_base_name(entry->key)));
}

static uint64_t cutoff_ns(const struct page *page, const struct durations *durations,
			  uint64_t limit)
{
	if (!page->summary->has_times)
		return 0;
	return MAX(page->shortest_function_ns, durations_cutoff_ns(durations, limit));
}

static void add_edges(struct page *page)
{
	const struct call_graph *graph = call_summary_graph(page->summary);
	AUTO_FREE struct durations *durations = NEW(struct durations);
	VEC_FOR_EACH (edge, &graph->edges)
		durations_add(durations, edge->total_ns, 1);
	uint64_t shortest_ns = cutoff_ns(page, durations, MOST_EDGES);

	json_t *table = add_member(page->data, "edges", json_object());
	json_t *caller = ADD_COLUMN(table, "caller"), *callee = ADD_COLUMN(table, "callee");
	json_t *calls = ADD_COLUMN(table, "calls"), *total = ADD_COLUMN(table, "total");
	VEC_FOR_EACH (edge, &graph->edges) {
		if (edge->total_ns < shortest_ns || page->row_of_label[edge->callee] < 0)
			continue;
		append(caller, page->row_of_label[edge->caller]);
		append(callee, page->row_of_label[edge->callee]);
		append_count(calls, edge->calls);
		append_count(total, edge->total_ns);
	}
	note_dropped(page, "list of callers and callees", json_array_size(caller),
		     graph->edges.count, "pairs", shortest_ns);
}

static void add_flame_graph(struct page *page)
{
	const struct call_summary *summary = page->summary;
	AUTO(call_tree_free)
	struct call_tree *folded =
		call_tree_fold_recursion(summary->tree, summary->labels.all.count);
	const struct call_tree *tree = folded ?: summary->tree;
	uint32_t root = call_tree_root(tree);
	AUTO_FREE struct durations *durations = NEW(struct durations);
	VEC_FOR_EACH (node, &tree->nodes)
		durations_add(durations, node->total_ns, node->parent != NO_NODE);
	uint64_t shortest_ns = cutoff_ns(page, durations, MOST_FLAME_FRAMES);

	json_t *table = add_member(page->data, "flame", json_object());
	json_t *function = ADD_COLUMN(table, "function"), *depth = ADD_COLUMN(table, "depth");
	json_t *calls = ADD_COLUMN(table, "calls"), *total = ADD_COLUMN(table, "total");
	for (struct call_walk at = call_walk_below(tree, root); at.node;) {
		const struct call_node *node = &at.nodes[at.node];
		if (node->total_ns < shortest_ns || at.depth > DEEPEST_FLAME_FRAME) {
			call_walk_skip(&at);
			continue;
		}
		append(function, page->row_of_label[node->label]);
		append(depth, at.depth);
		append_count(calls, node->calls);
		append_count(total, node->total_ns);
		call_walk_next(&at);
	}
	note_dropped(page, "flame graph", durations_at_least(durations, shortest_ns),
		     durations_at_least(durations, 0), "frames", shortest_ns);
	if (folded)
		json_array_append_new(
			page->notes, json_sprintf("The flame graph folds recursion below depth %d, "
						  "and ends at depth %d.",
						  CALL_TREE_FOLD_DEPTH, DEEPEST_FLAME_FRAME));
}

/* Tasks come one after another, so they share one sink. */
struct timeline {
	struct walk_visitor visitor;
	struct event_sink sink;
	struct page *page;
	struct selection *selection;
	json_t *threads;
	uint32_t task;
	json_t *function, *depth, *start, *duration; /* NULL until the task has a call to show */
	u64_vec open_ns;
	uint64_t shown;
};

static void add_thread(struct timeline *self)
{
	const struct task *task = &self->selection->catalog->tasks.items[self->task];
	AUTO_FREE char *name = text_for_terminal(task->name);
	json_t *thread = json_object();
	json_array_append_new(self->threads, thread);
	add_member(thread, "label", json_sprintf("%s [%" PRId32 "]", name, task->tid));
	self->function = ADD_COLUMN(thread, "function");
	self->depth = ADD_COLUMN(thread, "depth");
	self->start = ADD_COLUMN(thread, "start");
	self->duration = ADD_COLUMN(thread, "duration");
}

static void add_call(struct timeline *self, uint32_t arc, uint64_t start_ns, uint64_t end_ns)
{
	struct selection *selection = self->selection;
	uint32_t function = selection->catalog->arcs.items[arc].function;
	uint32_t label = labels_find(&self->page->summary->labels,
				     names_function(selection->names, function));
	if (!self->function)
		add_thread(self);
	append(self->function, self->page->row_of_label[label]);
	append_count(self->depth, self->open_ns.count);
	append(self->start, (int64_t)(start_ns - trace_first_ns(selection->trace)));
	append_count(self->duration, end_ns - start_ns);
	self->shown++;
}

static void consume(struct event_sink *sink, const struct event_batch *batch)
{
	struct timeline *self = CONTAINER_OF(sink, struct timeline, sink);
	for (size_t at = 0; at < batch->count; at++) {
		struct event event = batch->events[at];
		if (event_opens(event))
			VEC_PUSH(&self->open_ns, event.time);
		else if (event_closes(event))
			add_call(self, event.arc, VEC_POP(&self->open_ns), event.time);
	}
}

static void finish(struct event_sink *sink)
{
	struct timeline *self = CONTAINER_OF(sink, struct timeline, sink);
	self->function = NULL;
	VEC_FREE(&self->open_ns);
}

static struct event_sink *open_task(struct walk_visitor *visitor, uint32_t task)
{
	struct timeline *self = CONTAINER_OF(visitor, struct timeline, visitor);
	self->task = task;
	return &self->sink;
}

/* A thread that ran for less than the cutoff has no call that long, so this bounds their number. */
static uint64_t shortest_thread_ns(const struct page *page, const struct selection *selection)
{
	AUTO_FREE struct durations *durations = NEW(struct durations);
	for (uint32_t task = 0; task < selection->catalog->tasks.count; task++) {
		struct task_summary span = trace_task_summary(selection->trace, task);
		durations_add(durations, span.last_ns - span.first_ns, 1);
	}
	return cutoff_ns(page, durations, MOST_THREADS);
}

static void add_timeline(struct page *page, struct selection *selection)
{
	AUTO_FREE struct durations *durations = NEW(struct durations);
	log_and_free(durations_add_frames(durations, selection));
	uint64_t shortest_ns = shortest_thread_ns(page, selection);
	shortest_ns = MAX(shortest_ns, cutoff_ns(page, durations, MOST_TIMELINE_CALLS));
	struct timeline timeline = { .visitor.open_task = open_task,
				     .sink = { consume, finish },
				     .page = page,
				     .selection = selection,
				     .threads = ADD_COLUMN(page->data, "threads") };
	log_and_free(walk_long_frames(selection, shortest_ns, &timeline.visitor));
	note_dropped(page, "timeline", timeline.shown, durations_at_least(durations, 0), "calls",
		     shortest_ns);
}

static void add_layout(json_t *layouts, const char *title, const u32_vec *pages)
{
	json_t *layout = json_object();
	json_array_append_new(layouts, layout);
	add_member(layout, "title", json_string(title));
	json_t *used_bytes = ADD_COLUMN(layout, "usedBytes");
	VEC_FOR_EACH (bytes, pages)
		append(used_bytes, *bytes);
}

static void add_pages(json_t *data, const struct html_pages *source)
{
	json_t *pages = add_member(data, "pages", json_object());
	add_member(pages, "module", json_string(source->module));
	set_number(pages, "pageSize", source->page_size);
	json_t *layouts = ADD_COLUMN(pages, "layouts");
	add_layout(layouts, "As linked", &source->before);
	add_layout(layouts, "With the order", &source->after);
}

static void add_warnings(json_t *warnings, const struct trace *trace)
{
	VEC_FOR_EACH (gap, trace_gaps(trace)) {
		AUTO_FREE char *text = text_for_terminal(*gap);
		json_array_append_new(warnings, json_sprintf("Missing from the trace: %s", text));
	}
	if (trace_state(trace) != TRACE_WHOLE)
		json_array_append_new(warnings, json_string("The recording is incomplete."));
}

json_t *html_data_new(struct call_summary *summary, struct selection *selection,
		      const struct html_pages *pages)
{
	json_t *data = json_object();
	AUTO_FREE int32_t *row_of_label = NEW_ARRAY(int32_t, summary->labels.all.count);
	struct page page = { summary, data, ADD_COLUMN(data, "notes"), row_of_label, 0 };
	add_member(data, "title", json_string(call_summary_title(summary)));
	add_member(data, "command", json_string(summary->command));
	set_number(data, "duration", summary->duration_ns);
	set_number(data, "total",
		   summary->tree->nodes.items[call_tree_root(summary->tree)].total_ns);
	set_number(data, "threadCount", summary->thread_count);
	json_t *warnings = ADD_COLUMN(data, "warnings");
	if (selection)
		add_warnings(warnings, selection->trace);

	add_functions(&page);
	add_edges(&page);
	if (selection && summary->has_times) {
		add_flame_graph(&page);
		add_timeline(&page, selection);
	}
	if (json_array_size(page.notes))
		json_array_append_new(page.notes, json_string("Every figure counts all calls."));
	if (!selection || !summary->has_times)
		json_array_append_new(page.notes,
				      json_string("A flame graph and a timeline need a "
						  "recording with --mode=trace and a clock."));
	if (pages)
		add_pages(data, pages);
	return data;
}
