/* report --advise: the functions whose hooks cost much and tell little. */
#include "cmds/report/views.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/profile/count.h"

/* Hot is this many calls at least, and this share of all. */
#define HOT_CALLS 1000
#define HOT_SHARE 0.005
/* Tiny is a typical call of at most this many hook costs or, if that is unknown, this time. */
#define TINY_HOOK_COSTS 10
#define TINY_NS 1000

enum { CALLS, SHARE, TYPICAL, SAVING };

static const struct field fields[] = {
	[CALLS] = { "call", "Calls", CELL_COUNT },
	[SHARE] = { "share", "Share", CELL_PERCENT },
	[TYPICAL] = { "typical", "Typical", CELL_TIME },
	[SAVING] = { "saving", "Saving", CELL_TIME },
};

static uint64_t hook_ns(const struct totals *totals, uint64_t calls)
{
	return count_times(calls, totals->hook_cost_ps) / 1000;
}

/* A call that is only counted costs a small part of a timed one. */
static bool knows_savings(const struct totals *totals)
{
	return totals->hook_cost_ps && !totals->is_throttled;
}

/* The median, since one pre-emption spoils the average of tiny calls. A profile has only that. */
static uint64_t typical_ns(const struct totals *totals, const struct summary_row *row)
{
	uint32_t index = row - totals->summary.rows.items;
	if (percentile_search_has_row(totals->percentiles, index))
		return percentile_search_result(totals->percentiles, index, 0);
	return row->total.sum / row->timed_calls;
}

static bool is_worth_excluding(const struct totals *totals, const struct summary_row *row,
			       uint64_t all_calls)
{
	uint64_t tiny_ns = hook_ns(totals, TINY_HOOK_COSTS) ?: TINY_NS;
	return !row->is_schedule && row->timed_calls && row->calls >= HOT_CALLS &&
	       (double)row->calls >= HOT_SHARE * (double)all_calls &&
	       typical_ns(totals, row) <= tiny_ns;
}

static const char *trimmed(const struct number_text *number)
{
	return number->text + strspn(number->text, " ");
}

static void print_conclusion(const struct table *table, const struct table_style *style,
			     const struct totals *totals, uint64_t all_calls, uint64_t all_time,
			     const struct pattern_style *patterns)
{
	size_t count = MIN(table->rows.count, style->row_limit);
	uint64_t calls = 0;
	for (size_t i = 0; i < count; i++)
		count_add(&calls, table->rows.items[i].cells[CALLS]);
	fprintf(style->stream, "\nExcluding %s would drop %s of %s calls (%.1f%%)",
		count == 1 ? "it" : "them", count_text(calls).text, count_text(all_calls).text,
		100 * (double)calls / (double)all_calls);
	struct number_text saving = duration_phrase(hook_ns(totals, calls));
	struct number_text total = duration_phrase(all_time);
	if (knows_savings(totals))
		fprintf(style->stream, " and save about %s of %s", trimmed(&saving),
			trimmed(&total));
	fputs(". Record with:\n ", style->stream);
	if (patterns->demangle != DEMANGLE_SIMPLE)
		fprintf(style->stream, " --demangle %s",
			patterns->demangle == DEMANGLE_NO ? "no" : "full");
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *pattern = pattern_text_for_name(table->rows.items[i].name);
		AUTO_FREE char *word = text_for_shell(pattern);
		fprintf(style->stream, " -H %s", word);
	}
	fputc('\n', style->stream);
}

struct error *report_advice(const struct report *report)
{
	AUTO_TOTALS struct totals totals = {
		.percentiles = percentile_search_new(&(uint32_t){ PERCENTILE_SCALE / 2 }, 1),
	};
	TRY(totals_load(&totals, report, &report->reading->inputs));
	if (!totals.summary.has_times)
		return error_new(
			"--advise needs times; record with a clock, in mode trace or profile");
	uint64_t all_calls = 0, all_time = 0;
	VEC_FOR_EACH (row, &totals.summary.rows) {
		count_add(&all_calls, row->is_schedule ? 0 : row->calls);
		count_add(&all_time, row->self.sum);
	}
	uint64_t shown = (1U << (knows_savings(&totals) ? SAVING + 1 : SAVING)) - 1;
	AUTO_TABLE struct table table = { .fields = fields,
					  .field_count = COUNT_OF(fields),
					  .shown = shown,
					  .name_title = "Function" };
	VEC_FOR_EACH (row, &totals.summary.rows) {
		if (!is_worth_excluding(&totals, row, all_calls))
			continue;
		uint64_t *cells = table_add_row(&table, row->name, row->source);
		cells[CALLS] = row->calls;
		cells[SHARE] = (uint64_t)(100 * 100 * (double)row->calls / (double)all_calls);
		cells[TYPICAL] = typical_ns(&totals, row);
		cells[SAVING] = hook_ns(&totals, row->calls);
	}
	table_sort(&table, &(struct sort_keys){ 1, { CALLS } });

	struct table_style style;
	TRY(report_start_output(report, &style));
	if (table.rows.count || style.is_csv)
		table_print(&table, &style);
	else
		fputs("No function is both tiny and hot, so none is worth excluding.\n",
		      style.stream);
	if (table.rows.count && !style.is_csv)
		print_conclusion(&table, &style, &totals, all_calls, all_time,
				 &report->reading->selection.filter.style);
	return NULL;
}
