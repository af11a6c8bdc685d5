/* report --slowest: the longest calls of some functions, and where to find them in the trace. */
#include "cmds/report/views.h"
#include "utils/explain/calls.h"
#include "utils/explain/text.h"
#include "utils/libtracer/batches.h"

#define DEFAULT_CALLS 10

enum { TOTAL, SELF, TID, START, END };

static const struct field fields[] = {
	[TOTAL] = { "total", "Total time", CELL_TIME },
	[SELF] = { "self", "Self time", CELL_TIME },
	[TID] = { "tid", "TID", CELL_TID },
	[START] = { "range", "Range", CELL_RANGE },
	[END] = { "end", "End", CELL_TIMESTAMP },
};

struct slow_call {
	int64_t start, total, self;
	uint32_t function, thread;
	char *text; /* its name with its values, if it has any */
};

struct search {
	struct batch_taker taker;
	struct names *names;
	bool *is_wanted; /* by function */
	bool no_args;
	VEC(struct slow_call) calls;
	uint64_t limit;
	int64_t shortest_kept; /* once `limit` are */
};

static void keep_first(struct search *search, size_t count)
{
	while (search->calls.count > count)
		free(VEC_POP(&search->calls).text);
}

static void search_free(struct search *search)
{
	keep_first(search, 0);
	VEC_FREE(&search->calls);
	free(search->is_wanted);
}

static int compare_calls(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;
	return COMPARE(b->total, a->total) ?: COMPARE(a->start, b->start);
}

static void keep_longest(struct search *search)
{
	VEC_SORT(&search->calls, compare_calls);
	if (search->calls.count < search->limit)
		return;
	keep_first(search, search->limit);
	search->shortest_kept = VEC_LAST(&search->calls).total;
}

static void add_call(struct search *search, const struct tracer_batch *batch, size_t row)
{
	struct payload arguments = { 0 }, result = { 0 };
	if (!search->no_args)
		batch_payloads(batch, row, &arguments, &result);
	const char *name = names_function_unescaped(search->names, batch->function[row]);
	VEC_PUSH(&search->calls, { batch->start_ns[row], batch->total_ns[row], batch->self_ns[row],
				   batch->function[row], batch->thread[row],
				   arguments.size || result.size ?
					   call_text(search->names, name, arguments, result) :
					   NULL });
	if (search->calls.count / 2 >= search->limit)
		keep_longest(search);
}

static bool take_calls(struct batch_taker *taker, struct tracer_batch *batch)
{
	struct search *search = CONTAINER_OF(taker, struct search, taker);
	for (size_t row = 0; row < batch->count; row++)
		if (UNLIKELY(search->is_wanted[batch->function[row]] &
			     (batch->total_ns[row] >= search->shortest_kept)))
			add_call(search, batch, row);
	return true;
}

static void add_row(struct table *table, const struct selection *selection,
		    const struct slow_call *call)
{
	const struct function *function = &selection->catalog->functions.items[call->function];
	AUTO_FREE char *source = function->source_file ?
					 format_string("%s:%u", function_shown_source(function),
						       function->source_line) :
					 NULL;
	uint64_t *cells = table_add_row(
		table, names_function_unescaped(selection->names, call->function), source);
	cells[TOTAL] = call->total;
	cells[SELF] = call->self;
	cells[TID] = (uint32_t)selection->catalog->tasks.items[call->thread].tid;
	cells[START] = call->start;
	cells[END] = call->start + call->total;
	if (call->text)
		table_rename_row(&VEC_LAST(&table->rows), call->text);
}

static struct error *print_slowest(const struct report *report, const struct report_input *input)
{
	struct selection *selection = input->calls->selection;
	if (!trace_has_times(selection->trace))
		return error_new("%s has no times; record it without --clock=none",
				 trace_directory(selection->trace));
	__attribute__((cleanup(search_free))) struct search search = {
		.taker = { take_calls, input->hook_cost_ps },
		.names = selection->names,
		.no_args = report->options->no_args,
		.limit = report->options->top ?: DEFAULT_CALLS
	};
	TRY(calls_match(selection, report->options->slowest, "--slowest", &search.is_wanted));
	TRY(batches_feed(selection, &search.taker));
	keep_longest(&search);

	AUTO_TABLE struct table table = { .fields = fields,
					  .field_count = COUNT_OF(fields),
					  .shown = (1U << END) - 1,
					  .name_title = "Function" };
	VEC_FOR_EACH (call, &search.calls)
		add_row(&table, selection, call);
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
	struct report_input input = { 0 };
	struct error *error = report_open_input(report, report->reading->inputs.items[0].path,
						"report --slowest", 0, &input);
	error = error ?: print_slowest(report, &input);
	tracer_calls_free(input.calls);
	return error;
}
