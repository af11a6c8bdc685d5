/* report --slowest: the longest calls of some functions, and where to find them in the trace. */
#include "cmds/explain/text.h"
#include "cmds/report/views.h"
#include "utils/explain/calls.h"

#define DEFAULT_CALLS 10

enum { TOTAL, SELF, TID, START, END };

static const struct field fields[] = {
	[TOTAL] = { "total", "Total time", CELL_TIME },
	[SELF] = { "self", "Self time", CELL_TIME },
	[TID] = { "tid", "TID", CELL_TID },
	[START] = { "range", "Range", CELL_RANGE },
	[END] = { "end", "End", CELL_TIMESTAMP },
};

struct search {
	struct call_observer observer;
	struct summary summary;
	struct string_map wanted_names;
	VEC(int8_t) row_is_wanted; /* 1 or -1 once it is known */
	VEC(struct timed_call) calls;
	uint64_t limit;
	uint64_t shortest_kept; /* once `limit` are */
};

static void search_free(struct search *search)
{
	summary_free(&search->summary);
	string_map_free(&search->wanted_names);
	VEC_FREE(&search->row_is_wanted);
	VEC_FREE(&search->calls);
}

static int compare_calls(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;
	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->start, b->start);
}

static void keep_longest(struct search *search)
{
	VEC_SORT(&search->calls, compare_calls);
	if (search->calls.count < search->limit)
		return;
	search->calls.count = search->limit;
	search->shortest_kept = VEC_LAST(&search->calls).total;
}

static void observe(struct call_observer *observer, const struct timed_call *call, uint64_t weight)
{
	(void)weight;
	struct search *search = CONTAINER_OF(observer, struct search, observer);
	if (call->total < search->shortest_kept)
		return;
	VEC_RESIZE(&search->row_is_wanted, search->summary.rows.count);
	int8_t *is_wanted = &search->row_is_wanted.items[call->row];
	if (!*is_wanted)
		*is_wanted = string_map_find(&search->wanted_names,
					     search->summary.rows.items[call->row].name) ?
				     1 :
				     -1;
	if (*is_wanted < 0)
		return;
	VEC_PUSH(&search->calls, *call);
	if (search->calls.count / 2 >= search->limit)
		keep_longest(search);
}

static struct error *find_names(const char *text, const struct selection *selection,
				struct string_map *wanted)
{
	AUTO_FREE bool *is_wanted = NULL;
	TRY(calls_match(selection, text, "--slowest", &is_wanted));
	for (uint32_t i = 0; i < selection->catalog->functions.count; i++)
		if (is_wanted[i])
			string_map_at(wanted, names_function_unescaped(selection->names, i));
	return NULL;
}

static struct error *add_values(struct table *table, const struct search *search,
				struct selection *selection)
{
	AUTO_FREE struct call_values *values = NEW_ARRAY(struct call_values, search->calls.count);
	for (size_t i = 0; i < search->calls.count; i++) {
		const struct timed_call *call = &search->calls.items[i];
		values[i] =
			(struct call_values){ .start = call->start,
					      .task = call->task,
					      .name = search->summary.rows.items[call->row].name };
	}
	struct error *error = calls_fetch_values(selection, values, search->calls.count);
	for (size_t i = 0; i < search->calls.count; i++) {
		AUTO_FREE char *text =
			call_text(selection->names, values[i].name,
				  payload_of(&values[i].arguments), payload_of(&values[i].result));
		table_rename_row(&table->rows.items[i], text);
		VEC_FREE(&values[i].arguments);
		VEC_FREE(&values[i].result);
	}
	return error;
}

static struct error *print_slowest(const struct report *report, const struct summary_input *input)
{
	const struct selection *selection = input->selection;
	if (!trace_has_times(selection->trace))
		return error_new("%s has no times; record it without --clock=none",
				 trace_directory(selection->trace));
	__attribute__((cleanup(search_free))) struct search search = {
		.observer = { observe },
		.summary.splits_by_source = report->options->srcline,
		.limit = report->options->top ?: DEFAULT_CALLS
	};
	TRY(find_names(report->options->slowest, selection, &search.wanted_names));
	TRY(summary_add_trace(&search.summary, input, &search.observer));
	keep_longest(&search);

	AUTO_TABLE struct table table = { .fields = fields,
					  .field_count = COUNT_OF(fields),
					  .shown = (1U << END) - 1,
					  .name_title = "Function" };
	VEC_FOR_EACH (call, &search.calls) {
		const struct summary_row *row = &search.summary.rows.items[call->row];
		uint64_t *cells = table_add_row(&table, row->name, row->source);
		cells[TOTAL] = call->total;
		cells[SELF] = call->self;
		cells[TID] = (uint32_t)selection->catalog->tasks.items[call->task].tid;
		cells[START] = call->start;
		cells[END] = call->start + call->total;
	}
	if (!report->options->no_args)
		TRY(add_values(&table, &search, input->selection));
	struct table_style style;
	TRY(report_start_output(report, &style));
	table_print(&table, &style);
	const uint64_t *first = table.rows.count ? table.rows.items[0].cells : NULL;
	if (first)
		reading_suggest_replay(report->reading, style.stream, "to see the slowest",
				       (int32_t)first[TID], first[START], first[END]);
	return NULL;
}

struct error *report_slowest(const struct report *report)
{
	if (report->reading->inputs.count > 1)
		return error_new("--slowest points into a single trace; give -d once");
	struct summary_input input;
	struct error *error = open_summary_input(report, report->reading->inputs.items,
						 "report --slowest", 0, &input);
	error = error ?: print_slowest(report, &input);
	if (input.selection)
		selection_close(input.selection);
	return error;
}
