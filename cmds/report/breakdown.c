/* report --by: self time by source line, or by the function that the code was written in. */
#include "cmds/options/times.h"
#include "cmds/report/views.h"
#include "utils/base/log.h"
#include "utils/profile/count.h"
#include "utils/profile/hot_code.h"

enum { SELF, SHARE, INLINED };

static const struct field fields[] = {
	[SELF] = { "self", "Self time", CELL_TIME },
	[SHARE] = { "share", "Share", CELL_PERCENT },
	[INLINED] = { "inlined", "Inlined", CELL_TIME },
};

struct breakdown {
	enum report_unit unit;
	const struct profile *profile;
	struct place_finder finder;
	struct table table;
	struct string_map rows; /* name -> 1 + its index */
	uint64_t all, placed;
};

static void add_time(struct breakdown *self, const char *name, uint64_t ns, bool is_inlined)
{
	uint64_t *number = &string_map_at(&self->rows, name)->value;

	if (!*number) {
		table_add_row(&self->table, name, NULL);
		*number = self->table.rows.count;
	}
	uint64_t *cells = self->table.rows.items[*number - 1].cells;

	count_add(&cells[SELF], ns);
	count_add(&cells[INLINED], is_inlined ? ns : 0);
	count_add(&self->all, ns);
}

static void add_function(struct breakdown *self, uint32_t function, const char *name)
{
	AUTO_VEC timed_address_vec times = { 0 };

	hot_addresses(self->profile, function, &times);
	if (!times.count)
		add_time(self, name, self->profile->stats.items[function].self, false);
	VEC_FOR_EACH (time, &times) {
		struct code_place place =
			place_of_instruction(&self->finder, function, time->address);
		const char *owner = place.inlined ?: name;
		AUTO_FREE char *line = self->unit == BY_LINE && place.source ?
					       format_string("%s  %s", place.source, owner) :
					       NULL;

		add_time(self, line ?: owner, time->ns, place.inlined);
		self->placed += place.source ? time->ns : 0;
		code_place_free(&place);
	}
}

static void add_functions(struct breakdown *self, const struct filter_rules *rules)
{
	const struct catalog *catalog = self->profile->catalog;
	AUTO(names_free) struct names *names = names_new(catalog, self->finder.mode);
	AUTO(filter_free) struct filter *filter = filter_new(rules, catalog);

	filter_warn_unmatched(filter);
	for (uint32_t i = 0; i < catalog->functions.count; i++) {
		uint32_t size = catalog->functions.items[i].size;

		if (self->profile->stats.items[i].self &&
		    !(filter_actions(filter, i)->flags & ACTION_HIDE) &&
		    (!size || size >= rules->options.min_size))
			add_function(self, i, names_function_unescaped(names, i));
	}
	VEC_FOR_EACH (row, &self->table.rows)
		row->cells[SHARE] =
			(uint64_t)(100 * 100 * (double)row->cells[SELF] / (double)self->all + 0.5);
	place_finder_free(&self->finder);
	string_map_free(&self->rows);
}

struct error *report_breakdown(const struct report *report)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(filter_rules_free) struct filter_rules *rules = NULL;
	const struct filter_options *filter = &report->reading->selection.filter;
	enum report_unit unit = report->options->unit;
	struct table_style style;

	TRY(times_load_samples(report->reading, "--by", &profile));
	if (!profile->samples.count)
		return error_new(
			"--by needs samples, and the recording has none; record a longer run, in mode trace or profile and where perf_event_open is allowed");
	TRY(filter_rules_new(filter, &rules));
	struct breakdown breakdown = {
		unit,
		profile,
		{ profile->catalog, filter->style.demangle, { 0 } },
		.table = { fields, COUNT_OF(fields),
			   (1U << (unit == BY_LINE ? INLINED : INLINED + 1)) - 1,
			   .name_title = unit == BY_LINE ? "Line and function" : "Function" }
	};

	add_functions(&breakdown, rules);
	AUTO_TABLE struct table table = breakdown.table;

	table_sort(&table, &(struct sort_keys){ 1, { SELF } });
	TRY(report_start_output(report, &style));
	table_print(&table, &style);
	fflush(style.stream);
	if (!breakdown.placed)
		log_warning(
			"no sample has a source line, so these are whole functions; build with -g, and keep the file that was traced");
	times_explain(&report->reading->inputs, true, NULL);
	return NULL;
}
