/* report --slowest: the longest calls of some functions, and where to find them in the trace. */
#include <inttypes.h>

#include "cmds/report/views.h"
#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"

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
	__attribute__((cleanup(pattern_list_free))) pattern_list patterns = { 0 };
	AUTO_VEC string_vec names = { 0 };
	TRY(error_wrap(pattern_list_add(&patterns, text, &selection->rules->options.style),
		       "--slowest"));
	for (uint32_t i = 0; i < selection->catalog->functions.count; i++) {
		struct pattern_subject subject = pattern_subject_of(
			selection->catalog, i, names_function_unescaped(selection->names, i));
		VEC_PUSH(&names, subject.name);
		if (pattern_list_matches(&patterns, &subject))
			string_map_at(wanted, subject.name);
	}
	VEC_FOR_EACH (pattern, &patterns)
		if (!pattern_has_matched(*pattern))
			pattern_warn_unmatched(*pattern, "--slowest", &names);
	return NULL;
}

static void suggest_replay(const struct report *report, const uint64_t *cells)
{
	const char *path = report->reading->inputs.items[0].path;
	bool is_default = !strcmp(path, DEFAULT_TRACE_DIRECTORY);
	AUTO_FREE char *quoted = text_for_shell(path);
	fflush(report->output->stream);
	log_notice("to see the slowest: tracer replay%s%s --tid %" PRIu64 " -r %s~%s",
		   is_default ? "" : " -d ", is_default ? "" : quoted, cells[TID],
		   timestamp_text(cells[START]).text, timestamp_text(cells[END]).text);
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
	struct table_style style;
	TRY(report_start_output(report, &style));
	table_print(&table, &style);
	if (table.rows.count)
		suggest_replay(report, table.rows.items[0].cells);
	return NULL;
}

struct error *report_slowest(const struct report *report)
{
	if (report->reading->inputs.count > 1)
		return error_new("--slowest points into a single trace; give -d once");
	struct summary_input input;
	struct error *error = open_summary_input(report, report->reading->inputs.items,
						 "report --slowest", &input);
	error = error ?: print_slowest(report, &input);
	if (input.selection)
		selection_close(input.selection);
	return error;
}
