#include "utils/view/html/data.h"

#include <stdatomic.h>

#include "utils/base/sharing.h"
#include "utils/base/sort.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/profile/tree/reshape.h"
#include "utils/view/durations.h"
#include "utils/view/html/flame.h"
#include "utils/view/html/timeline.h"

/* The page's own code and its JSON, apart from that of threads. */
#define FIXED_BYTES (128 * KIB)
#define BYTES_PER_THREAD 160

/* page/data.js has these too. */
enum function_kind { IN_LIBRARY, IN_PROGRAM, WAITING, PROGRAM_ITSELF };

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static json_t *add_member(json_t *object, const char *key, json_t *member)
{
	json_object_set_new(object, key, member);
	return member;
}

void html_data_add_pack(struct html_data *data, const char *key, byte_vec stream)
{
	add_member(data->json, key, pack_list_add(&data->packs, stream));
}

void html_data_add_note(struct html_data *data, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	json_array_append_new(json_object_get(data->json, "notes"),
			      json_vsprintf(format, arguments));
	va_end(arguments);
}

static enum function_kind kind_of(const struct label *label)
{
	if (label->is_root)
		return PROGRAM_ITSELF;
	if (label_is_schedule(label))
		return WAITING;
	return label->in_program ? IN_PROGRAM : IN_LIBRARY;
}

/* A function's position in these columns is its label. */
static void add_functions(struct html_data *data, struct call_summary *summary)
{
	const struct labels *labels = &summary->labels;
	const struct call_totals *totals = call_summary_graph(summary)->functions.items;
	struct pack pack = { 0 };
	struct pack_column *name = pack_texts(&pack, "name"), *source = pack_texts(&pack, "source");
	struct pack_column *module = pack_numbers(&pack, "module");
	struct pack_column *kind = pack_numbers(&pack, "kind");
	struct pack_column *calls = pack_numbers(&pack, "calls");
	struct pack_column *total = pack_numbers(&pack, "total");
	struct pack_column *self = pack_numbers(&pack, "self");
	uint64_t all_calls = 0;
	for (uint32_t index = 0; index < labels->all.count; index++) {
		const struct label *label = &labels->all.items[index];
		AUTO_FREE char *place =
			label->source_file ?
				format_string("%s:%u", label->source_file, label->source_line) :
				NULL;
		pack_put_text(name, label->name);
		pack_put_text(source, place ?: "");
		pack_put(module, label->module);
		pack_put(kind, kind_of(label));
		pack_put(calls, totals[index].calls);
		pack_put(total, totals[index].total_ns);
		pack_put(self, totals[index].self_ns);
		all_calls += label->is_root ? 0 : totals[index].calls;
	}
	html_data_add_pack(data, "functions", pack_finish(&pack));
	set_number(data->json, "calls", all_calls);

	json_t *modules = add_member(data->json, "modules", json_array());
	VEC_FOR_EACH (entry, &labels->modules.entries)
		json_array_append_new(modules, json_string(text_base_name(entry->key)));
}

/* A profile has only one time for an edge. */
static void add_edges(struct html_data *data, struct call_summary *summary)
{
	const struct call_graph *graph = call_summary_graph(summary);
	struct pack pack = { 0 };
	struct pack_column *caller = pack_numbers(&pack, "caller");
	struct pack_column *callee = pack_numbers(&pack, "callee");
	struct pack_column *calls = pack_numbers(&pack, "calls");
	struct pack_column *outermost = pack_numbers(&pack, "outermost");
	struct pack_column *innermost = pack_numbers(&pack, "innermost");
	struct pack_column *is_timed = pack_numbers(&pack, "isTimed");
	VEC_FOR_EACH (edge, &graph->edges) {
		pack_put(caller, edge->caller);
		pack_put(callee, edge->callee);
		pack_put(calls, edge->calls);
		pack_put(outermost, edge->outermost_ns);
		pack_put(innermost, summary->has_paths ? edge->innermost_ns : edge->outermost_ns);
		pack_put(is_timed, edge->total_ns || edge->self_ns);
	}
	html_data_add_pack(data, "edges", pack_finish(&pack));
}

/* The passes over the tree that the page needs, which threads can share. The longest comes first.
 */
enum tree_pass { PASS_BOTTOM_UP, PASS_GRAPH, PASS_TOP_DOWN, TREE_PASSES };

struct flame_graphs {
	struct call_summary *summary;
	const struct call_tree *tree; /* the summary's, or that folded */
	atomic_uint next_pass;
	byte_vec top_down, bottom_up;
	bool is_folded;
};

static void pass_over_tree(void *shared)
{
	struct flame_graphs *self = shared;
	size_t labels = self->summary->labels.all.count;
	for (unsigned pass; (pass = self->next_pass++) < TREE_PASSES;) {
		if (pass == PASS_BOTTOM_UP)
			self->bottom_up = flame_pack_bottom_up(self->tree, labels);
		else if (pass == PASS_TOP_DOWN)
			self->top_down = flame_pack_top_down(self->tree, labels);
		else
			call_summary_graph(self->summary);
	}
}

static void make_flame_graphs(struct flame_graphs *self)
{
	const struct call_summary *summary = self->summary;
	AUTO(call_tree_free)
	struct call_tree *folded =
		call_tree_fold_recursion(summary->tree, summary->labels.all.count);
	self->tree = folded ?: summary->tree;
	self->is_folded = folded;
	share_work(TREE_PASSES, pass_over_tree, self);
}

static void add_flame_graphs(struct html_data *data, const struct flame_graphs *flames)
{
	html_data_add_pack(data, "flame", flames->top_down);
	html_data_add_pack(data, "bottomUp", flames->bottom_up);
	if (flames->is_folded)
		html_data_add_note(data, "The flame graph folds recursion below depth %d.",
				   CALL_TREE_FOLD_DEPTH);
}

static u32_vec hottest_labels(struct call_summary *summary)
{
	const struct call_graph *graph = call_summary_graph(summary);
	AUTO_FREE double *coldness = NEW_ARRAY(double, graph->functions.count);
	for (size_t label = 0; label < graph->functions.count; label++)
		coldness[label] = -(double)graph->functions.items[label].self_ns;
	return indices_by_key(coldness, graph->functions.count);
}

static void add_timeline(struct html_data *data)
{
	const struct overview *overview = data->overview;
	if (!overview->threads.count)
		return;
	if (trace_info(overview->naming.selection->trace, INFO_THROTTLED))
		html_data_add_note(data, "The recording was throttled, so the timeline and the "
					 "durations lack the calls that were only counted.");
	set_number(data->json, "cutoff", overview->longest.shortest_ns);
	html_data_add_pack(data, "spreads", timeline_pack_spreads(overview));
	html_data_add_pack(data, "slowest", timeline_pack_slowest(overview));
	add_member(data->json, "threads", timeline_threads(overview, &data->packs));
}

struct error *html_data_add_short_calls(struct html_data *data, struct call_summary *summary,
					uint64_t max_bytes)
{
	const struct overview *overview = data->overview;
	json_t *threads = json_object_get(data->json, "threads");
	if (!threads)
		return NULL;
	uint64_t other_bytes = FIXED_BYTES + BYTES_PER_THREAD * overview->threads.count;
	uint64_t bytes_without_tiles = other_bytes + data->packs.page_bytes;
	AUTO_VEC u32_vec hottest = hottest_labels(summary);
	bool has_every_call;
	TRY(timeline_add_tiles(overview, threads, &hottest, max_bytes - MIN(max_bytes, other_bytes),
			       &data->packs, &has_every_call));
	add_member(data->json, "hasEveryCall", json_boolean(has_every_call));
	if (has_every_call)
		return NULL;
	data->bytes_for_every_call =
		MAX(bytes_without_tiles + timeline_tile_bytes(overview), 2 * max_bytes);
	html_data_add_note(data,
			   "The timeline lacks most calls under %s, which tracer view --serve "
			   "has; every figure counts them.",
			   cutoff_text(overview->longest.shortest_ns).text);
	return NULL;
}

static void add_layout(json_t *layouts, const char *title, const u32_vec *pages)
{
	json_t *used_bytes = json_array();
	VEC_FOR_EACH (bytes, pages)
		json_array_append_new(used_bytes, json_integer(*bytes));
	json_array_append_new(layouts,
			      json_pack("{ss so}", "title", title, "usedBytes", used_bytes));
}

static void add_pages(json_t *data, const struct html_pages *source)
{
	json_t *pages = add_member(data, "pages", json_object());
	add_member(pages, "module", json_string(source->module));
	set_number(pages, "pageSize", source->page_size);
	json_t *layouts = add_member(pages, "layouts", json_array());
	add_layout(layouts, "As linked", &source->before);
	add_layout(layouts, "With the order", &source->after);
}

static void add_changes(struct html_data *data, struct call_summary *summary,
			const struct html_comparison *comparison)
{
	uint32_t root = summary->tree->nodes.items[call_tree_root(summary->tree)].label;
	add_member(data->json, "changes",
		   changes_json(comparison, &summary->labels, root, &data->packs));
	if (summary->graph)
		VEC_RESIZE(&summary->graph->functions, summary->labels.all.count);
}

/* The part of the run that -r leaves. */
static void add_range(json_t *json, const struct html_request *request)
{
	uint64_t duration_ns = request->summary->duration_ns, from_ns = 0, to_ns = duration_ns;
	if (request->selection) {
		const struct walk_limits *limits = &request->selection->limits;
		uint64_t origin_ns = trace_first_ns(request->selection->trace);
		from_ns = MIN(limits->from_ns - MIN(limits->from_ns, origin_ns), duration_ns);
		if (limits->to_ns)
			to_ns = MIN(limits->to_ns - MIN(limits->to_ns, origin_ns), duration_ns);
	}
	set_number(json, "duration", duration_ns);
	set_number(json, "from", from_ns);
	set_number(json, "to", to_ns);
}

static json_t *why_empty(const struct html_request *request)
{
	uint64_t calls = 0;
	for (uint32_t task = 0;
	     request->selection && task < request->selection->catalog->tasks.count; task++)
		calls += trace_task_summary(request->selection->trace, task).calls;
	if (!calls)
		return json_string("The recording holds none.");
	return json_sprintf("The trace has %s calls in %s, but none passes %s.",
			    count_text(calls).text, cutoff_text(request->summary->duration_ns).text,
			    *request->filters ? request->filters : "the filters");
}

struct error *html_data_new(const struct html_request *request, struct html_data **out)
{
	struct call_summary *summary = request->summary;
	AUTO(html_data_free) struct html_data *data = NEW(struct html_data);
	data->overview = request->overview;
	json_t *json = data->json =
		json_pack("{ss ss ss sb s[] s[]}", "title", call_summary_title(summary), "command",
			  summary->command, "filters", request->filters, "isServed",
			  request->is_served, "notes", "warnings");
	add_range(json, request);
	set_number(json, "total",
		   summary->tree->nodes.items[call_tree_root(summary->tree)].total_ns);
	add_member(json, "hasTimes", json_boolean(summary->has_times));
	add_member(json, "hasOwnTimes", json_boolean(summary->has_own_times));
	set_number(json, "threadCount", summary->thread_count);
	bool has_charts = data->overview;
	if (has_charts) {
		selection_warn_of_counted_calls(request->selection);
		TRY(overview_finish(data->overview, &summary->labels));
	}
	data->is_empty = summary->labels.all.count == summary->roots.count;
	struct flame_graphs flames = { .summary = summary };
	if (has_charts && !data->is_empty)
		make_flame_graphs(&flames);
	if (request->comparison)
		add_changes(data, summary, request->comparison);
	add_functions(data, summary);
	add_edges(data, summary);

	if (data->is_empty) {
		add_member(json, "whyEmpty", why_empty(request));
	} else if (has_charts) {
		if (summary->has_own_times)
			html_data_add_note(data,
					   "Sums are the program's own CPU time; single calls "
					   "are timed by the clock.");
		add_flame_graphs(data, &flames);
		add_timeline(data);
	} else {
		html_data_add_note(data, "A flame graph and a timeline need a recording with "
					 "--mode=trace and a clock.");
	}
	if (request->pages)
		add_pages(json, request->pages);
	*out = TAKE(data);
	return NULL;
}

void html_data_free(struct html_data *data)
{
	json_decref(data->json);
	pack_list_truncate(&data->packs, 0);
	VEC_FREE(&data->packs.streams);
	if (data->overview)
		overview_free(data->overview);
	free(data);
}

void html_data_add_warning(struct html_data *data, const char *text)
{
	AUTO_FREE char *safe = text_for_terminal(text);
	json_array_append_new(json_object_get(data->json, "warnings"), json_string(safe));
}
