/* The usual report: a row for each function name. */
#include <math.h>

#include "cmds/options/fields.h"
#include "cmds/options/times.h"
#include "cmds/report/views.h"
#include "utils/base/log.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"

/* In the order of the output. */
enum {
	TOTAL,
	TOTAL_AVG,
	TOTAL_MIN,
	TOTAL_MAX,
	TOTAL_STDV,
	SELF,
	SELF_AVG,
	SELF_MIN,
	SELF_MAX,
	SELF_STDV,
	CALL,
	SIZE,
	ESTIMATED,
	WAIT,
	SELF_WAIT,
	TOTAL_MIN_TS,
	TOTAL_MAX_TS,
	SELF_MIN_TS,
	SELF_MAX_TS,
	CPU_NUMBER,
	CPU_MASK,
	CPU_LIST,
	FIRST_PERCENTILE,
};

static const struct field fields[] = {
	[TOTAL] = { "total", "Total time", CELL_TIME },
	[TOTAL_AVG] = { "total-avg", "Total avg", CELL_TIME },
	[TOTAL_MIN] = { "total-min", "Total min", CELL_TIME },
	[TOTAL_MAX] = { "total-max", "Total max", CELL_TIME },
	[TOTAL_STDV] = { "total-stdv", "Total stdv", CELL_PERCENT },
	[SELF] = { "self", "Self time", CELL_TIME },
	[SELF_AVG] = { "self-avg", "Self avg", CELL_TIME },
	[SELF_MIN] = { "self-min", "Self min", CELL_TIME },
	[SELF_MAX] = { "self-max", "Self max", CELL_TIME },
	[SELF_STDV] = { "self-stdv", "Self stdv", CELL_PERCENT },
	[CALL] = { "call", "Calls", CELL_COUNT },
	[SIZE] = { "size", "Size", CELL_COUNT },
	[ESTIMATED] = { "estimated", "Estimated", CELL_COUNT },
	[WAIT] = { "wait", "Wait time", CELL_TIME },
	[SELF_WAIT] = { "self-wait", "Self wait", CELL_TIME },
	[TOTAL_MIN_TS] = { "total-min-ts", "Total min ts", CELL_TIMESTAMP },
	[TOTAL_MAX_TS] = { "total-max-ts", "Total max ts", CELL_TIMESTAMP },
	[SELF_MIN_TS] = { "self-min-ts", "Self min ts", CELL_TIMESTAMP },
	[SELF_MAX_TS] = { "self-max-ts", "Self max ts", CELL_TIMESTAMP },
	[CPU_NUMBER] = { "cpu-count", "CPU count", CELL_COUNT },
	[CPU_MASK] = { "cpu-mask", "CPU mask", CELL_TEXT },
	[CPU_LIST] = { "cpu-list", "CPU list", CELL_TEXT },
	[FIRST_PERCENTILE] = { "p50", "p50", CELL_TIME },
	{ "p90", "p90", CELL_TIME },
	{ "p95", "p95", CELL_TIME },
	{ "p99", "p99", CELL_TIME },
	{ "p99.9", "p99.9", CELL_TIME },
};

static const uint32_t percentiles[] = { 500000, 900000, 950000, 990000, 999000 };
_Static_assert(FIRST_PERCENTILE + COUNT_OF(percentiles) == COUNT_OF(fields), "one for each field");
_Static_assert(COUNT_OF(fields) <= MAX_FIELDS, "sort keys fit");

#define BIT(field) (1ULL << (field))
#define DEVIATIONS (BIT(TOTAL_STDV) | BIT(SELF_STDV))
#define CPUS (BIT(CPU_NUMBER) | BIT(CPU_MASK) | BIT(CPU_LIST))
#define WAITS (BIT(WAIT) | BIT(SELF_WAIT))
/* These place calls on the timeline, and so go by the clock. */
#define CLOCKED (BIT(FIRST_PERCENTILE) - BIT(TOTAL_MIN_TS))
/* What "all" means. A profile has these too, the waits and the count of estimates. */
#define SUMS ((BIT(SIZE + 1) - 1) & ~DEVIATIONS)
#define TIMELESS (BIT(CALL) | BIT(SIZE))

static struct error *choose_columns(const struct report_options *options, bool has_times,
				    struct table *table, struct sort_keys *keys)
{
	enum report_average average = options->fields ? AVERAGE_NONE : options->average;
	unsigned first = average == AVERAGE_TOTAL ? TOTAL_AVG :
			 average == AVERAGE_SELF  ? SELF_AVG :
			 has_times		  ? TOTAL :
						    CALL;
	uint64_t defaults = average   ? BIT(first) | BIT(first + 1) | BIT(first + 2) :
			    has_times ? BIT(TOTAL) | BIT(SELF) | BIT(CALL) :
					BIT(CALL);
	struct field_names names = FIELD_NAMES(fields);
	names.all = has_times ? SUMS : TIMELESS;
	*table = (struct table){ .fields = fields,
				 .field_count = COUNT_OF(fields),
				 .name_title = "Function" };
	TRY(error_wrap(fields_parse(names, options->fields, defaults, &table->shown),
		       "--output-fields"));
	*keys = (struct sort_keys){ 0 };
	return sort_keys_parse(table, options->sort ?: fields[first].name, "func",
			       options->average == AVERAGE_SELF ? "self-" : "total-", keys);
}

struct error *check_function_options(const struct report_options *options)
{
	return choose_columns(options, true, &(struct table){ 0 }, &(struct sort_keys){ 0 });
}

static uint64_t used_fields(const struct table *table, const struct sort_keys *keys)
{
	uint64_t used = table->shown;
	for (size_t i = 0; i < keys->count; i++)
		if (keys->keys[i] != SORT_BY_NAME)
			used |= BIT(keys->keys[i]);
	return used;
}

/* The average, the extremes and the deviation follow a sum's own field. */
static void fill_spread(uint64_t *cells, uint64_t *starts, const struct time_spread *spread,
			uint64_t timed_calls)
{
	cells[TOTAL_AVG - TOTAL] = timed_calls ? spread->sum / timed_calls : 0;
	cells[TOTAL_MIN - TOTAL] = spread->min;
	cells[TOTAL_MAX - TOTAL] = spread->max;
	cells[TOTAL_STDV - TOTAL] = llround(time_spread_deviation(spread, timed_calls) * 100 * 100);
	starts[0] = spread->min_start;
	starts[1] = spread->max_start;
}

static void add_rows(struct table *table, const struct totals *totals, uint64_t used)
{
	for (uint32_t index = 0; index < totals->summary.rows.count; index++) {
		const struct summary_row *row = &totals->summary.rows.items[index];
		if (!summary_row_ran(row))
			continue;
		uint64_t *cells = table_add_row(table, row->name, row->source);
		cells[TOTAL] = row->outermost_total;
		cells[SELF] = row->self.sum;
		cells[CALL] = row->calls;
		cells[SIZE] = row->size;
		cells[ESTIMATED] = row->estimated_calls;
		cells[WAIT] = row->waiting.total;
		cells[SELF_WAIT] = row->waiting.self;
		fill_spread(&cells[TOTAL], &cells[TOTAL_MIN_TS], &row->total, row->timed_calls);
		fill_spread(&cells[SELF], &cells[SELF_MIN_TS], &row->self, row->timed_calls);
		if (used & CPUS) {
			const cpu_set *cpus = &totals->cpus.rows.items[index];
			cells[CPU_NUMBER] = cpu_set_count(cpus);
			cells[CPU_MASK] = table_keep_text(table, cpu_set_as_mask(cpus));
			cells[CPU_LIST] = table_keep_text(table, cpu_set_as_list(cpus));
		}
		for (size_t field = FIRST_PERCENTILE, which = 0; field < COUNT_OF(fields); field++)
			if (used & BIT(field))
				cells[field] = percentile_search_result(totals->percentiles, index,
									which++);
	}
}

static const char *first_name(uint64_t field_bits)
{
	return field_bits ? fields[__builtin_ctzll(field_bits)].name : NULL;
}

struct error *load_function_table(const struct report *report, const profile_input_vec *inputs,
				  struct table *table, struct sort_keys *keys, char **command_line)
{
	TRY(choose_columns(report->options, true, table, keys));
	uint64_t used = used_fields(table, keys);
	if (report->options->diff && used & (BIT(CPU_MASK) | BIT(CPU_LIST)))
		return error_new("--diff cannot subtract cpu-mask or cpu-list; compare cpu-count");
	AUTO_VEC u32_vec wanted = { 0 };
	for (size_t i = 0; i < COUNT_OF(percentiles); i++)
		if (used & BIT(FIRST_PERCENTILE + i))
			VEC_PUSH(&wanted, percentiles[i]);
	AUTO_TOTALS struct totals totals = {
		.summary.wants_deviation = used & DEVIATIONS,
		.percentiles =
			wanted.count ? percentile_search_new(wanted.items, wanted.count) : NULL,
		.wants_cpus = used & CPUS,
		.may_take_own_times = !(used & CLOCKED) && !report->options->compensate,
		.needs_calls = first_name(used & ~(SUMS | WAITS | BIT(ESTIMATED))),
	};
	TRY(totals_load(&totals, report, inputs));

	TRY(choose_columns(report->options, totals.summary.has_times, table, keys));
	const char *timed = first_name(used_fields(table, keys) & ~TIMELESS);
	if (timed && !totals.summary.has_times)
		return error_new(
			"%s has no times for the field %s; record with a clock, in mode trace or profile",
			inputs->items[0].path, timed);
	if (used & WAITS && !totals.summary.has_own_times)
		return error_new(
			"the field %s goes with own times, and these are measured; look at the rows of linux:schedule",
			first_name(used & WAITS));
	add_rows(table, &totals, used);
	table->has_own_times = totals.summary.has_own_times;
	*command_line = TAKE(totals.command_line);
	return NULL;
}

/* Apart from the table, whose layout scripts know. */
static void name_estimated_rows(const struct table *table, uint64_t row_limit)
{
	const size_t named_limit = 3;
	AUTO_FREE char *names = copy_string("");
	size_t count = 0;

	if ((table->shown & BIT(ESTIMATED)) || !(table->shown & ~TIMELESS))
		return;
	for (size_t i = 0; i < MIN(table->rows.count, row_limit); i++) {
		const struct table_row *row = &table->rows.items[i];

		if (!row->cells[ESTIMATED] || count++ >= named_limit)
			continue;
		AUTO_FREE char *earlier = names;

		names = format_string("%s%s%s", earlier, *earlier ? ", " : "", row->name);
	}
	AUTO_FREE char *more =
		count > named_limit ? format_string(" and %zu more", count - named_limit) : NULL;

	if (count)
		log_notice(
			"the times of %s%s rest on estimated exits; -f +estimated counts them by row",
			names, more ?: "");
}

/* To free, or NULL. Reorders the table. */
static char *name_waiters(struct table *table)
{
	const size_t named_limit = 3, least_part = 20;
	char *names = NULL;

	table_sort(table, &(struct sort_keys){ 1, { SELF_WAIT } });
	for (size_t i = 0; i < MIN(table->rows.count, named_limit); i++) {
		const struct table_row *row = &table->rows.items[i];
		struct number_text time = duration_phrase(row->cells[SELF_WAIT]);

		if (row->cells[SELF_WAIT] <=
		    MAX(table->rows.items[0].cells[SELF_WAIT] / least_part, NS_PER_MS))
			break;
		AUTO_FREE char *earlier = names;

		names = format_string("%s%s%s %s", earlier ?: "", earlier ? ", " : "", row->name,
				      time.text);
	}
	return names;
}

struct error *report_functions(const struct report *report)
{
	AUTO_TABLE struct table table = { 0 };
	AUTO_FREE char *command_line = NULL;
	struct sort_keys keys;
	struct table_style style;
	TRY(load_function_table(report, &report->reading->inputs, &table, &keys, &command_line));
	table_sort(&table, &keys);
	TRY(report_start_output(report, &style));
	table_print(&table, &style);
	fflush(style.stream);
	name_estimated_rows(&table, style.row_limit);
	AUTO_FREE char *waiters = name_waiters(&table);
	if (table.shown & ~TIMELESS)
		times_explain(&report->reading->inputs, table.has_own_times, waiters);
	return NULL;
}
