/* A comparison in words: the total, its causes, and the functions whose own cost changed. */
#include <math.h>

#include "cmds/diff/formats.h"
#include "utils/profile/compare/amounts.h"

#define MOST_CHANGED_CODE 8

#define COUNT(amount) (amount_text(METRIC_CALLS, (double)(amount)).text)

static const char *name_of(const struct run_comparison *comparison, uint32_t row)
{
	return comparison->join.rows.items[row].name;
}

static void write_total(const struct diff_result *result, const struct prose *prose)
{
	const struct run_comparison *comparison = result->comparison;
	struct measure total = comparison->total;
	enum metric metric = comparison->metric;
	const char *bold = prose->is_markdown ? "**" : "";
	double change = measure_change(total);

	fprintf(prose->out, "%s%s: %s -> %s, %s (%s)%s", bold, metric_name(metric),
		amount_text(metric, total.before).text, amount_text(metric, total.after).text,
		change_text(metric, change).text, percent_text(change, total.before).text, bold);
	if (comparison_baselines(comparison) > 1)
		fprintf(prose->out, ", %s the noise of %zu baselines (%s)",
			measure_has_changed(total) ? "beyond" : "within",
			comparison_baselines(comparison),
			percent_text(total.noise, total.before).text + 1);
	fputc('\n', prose->out);
	if (result->limit_percent >= 0)
		fprintf(prose->out, "%s%s the limit of %g%%\n", prose->is_markdown ? "\n" : "",
			diff_fails(result) ? "FAIL: above" : "PASS: not shown to be above",
			result->limit_percent);
}

static void start_finding(const struct prose *prose)
{
	fputs(prose->is_markdown ? "\n   - " : "\n   ", prose->out);
}

static void write_call(const struct run_comparison *comparison, const struct cause *cause,
		       const struct cause_call *found, const struct prose *prose)
{
	const struct compared_call *call = found->call;

	start_finding(prose);
	if (call->caller == NO_INDEX) {
		fputs("calls from untraced code", prose->out);
	} else {
		fputs("calls of ", prose->out);
		prose_name(prose, name_of(comparison, call->callee));
	}
	fprintf(prose->out, ": %s -> %s (%s)", COUNT(call->calls.before), COUNT(call->calls.after),
		change_text(comparison->metric, call->blame).text);
	VEC_FOR_EACH (site, &found->sites) {
		fprintf(prose->out, ", %s%s at ", site == found->sites.items ? "now " : "",
			COUNT(site->calls));
		prose_place(prose, &site->place, cause->function->names->name);
	}
}

static void write_own_code(const struct run_comparison *comparison,
			   const struct compared_function *function, const struct prose *prose)
{
	bool is_per_call = function->calls.before > 0 && function->calls.after > 0;
	double before = function->cost.before / (is_per_call ? function->calls.before : 1),
	       after = function->cost.after / (is_per_call ? function->calls.after : 1);
	enum metric metric = comparison->metric;

	start_finding(prose);
	if (metric == METRIC_TIME || fmax(before, after) >= 1000)
		fprintf(prose->out, "own code: %s -> %s", amount_text(metric, before).text,
			amount_text(metric, after).text);
	else
		fprintf(prose->out, "own code: %.1f -> %.1f", before, after);
	fprintf(prose->out, "%s%s (%s)", metric == METRIC_TIME ? "" : " instructions",
		is_per_call ? " a call" : "",
		change_text(metric, function->blame_of_own_code).text);
}

static double rounds_per_call(struct branch_count count)
{
	return (double)count.taken / (double)MAX(count.runs, 1);
}

static void write_branch(const struct cause *cause, const struct prose *prose)
{
	const struct cause_branch *branch = &cause->branch;
	const char *name = cause->function->names->name;

	start_finding(prose);
	fputs(branch->finding == FOUND_LOOP ? "busiest loop, now at " : "the branch at ",
	      prose->out);
	prose_place(prose, &branch->place, name);
	if (branch->finding == FOUND_LOOP) {
		fprintf(prose->out, ": %.1f -> %.1f rounds a call", rounds_per_call(branch->before),
			rounds_per_call(branch->after));
		return;
	}
	fputs(" goes to ", prose->out);
	prose_place(prose, &branch->target, name);
	fprintf(prose->out, ": %s of %s -> %s of %s times", COUNT(branch->before.taken),
		COUNT(branch->before.runs), COUNT(branch->after.taken), COUNT(branch->after.runs));
}

static void write_cause(const struct run_comparison *comparison, const struct cause *cause,
			size_t number, const struct prose *prose)
{
	const struct compared_function *function = cause->function;

	fprintf(prose->out, "%zu. ", number);
	prose_name(prose, function->names->name);
	fprintf(prose->out, ": %s (%s)%s", change_text(comparison->metric, function->blame).text,
		percent_text(function->blame, comparison->total.before).text,
		function->code == CODE_CHANGED ? "; its code changed" : "");
	if (cause->branch.finding == FOUND_PARTING)
		write_branch(cause, prose);
	if (cause->blames_own_code)
		write_own_code(comparison, function, prose);
	if (cause->branch.finding == FOUND_LOOP)
		write_branch(cause, prose);
	VEC_FOR_EACH (call, &cause->calls)
		write_call(comparison, cause, call, prose);
	if (cause->effects.count > 1) {
		start_finding(prose);
		fputs("leads to: ", prose->out);
		prose_path(prose, &comparison->join, cause->effects.items, cause->effects.count,
			   " > ");
	}
	if (cause->callers.count) {
		start_finding(prose);
		fputs("main callers: ", prose->out);
		prose_path(prose, &comparison->join, cause->callers.items, cause->callers.count,
			   " < ");
	}
	fputc('\n', prose->out);
}

static void write_changed_code(const struct run_comparison *comparison, const struct prose *prose)
{
	size_t count = 0;

	VEC_FOR_EACH (function, &comparison->functions) {
		if (function->code != CODE_CHANGED || count++ >= MOST_CHANGED_CODE)
			continue;
		fputs(count == 1 ? "\nChanged code that ran: " : ", ", prose->out);
		prose_name(prose, function->names->name);
	}
	if (count > MOST_CHANGED_CODE)
		fprintf(prose->out, " and %s more", COUNT(count - MOST_CHANGED_CODE));
	fputs(count ? "\n" : "", prose->out);
}

static void write_cells(const struct prose *prose, const char *const cells[4])
{
	static const int widths[] = { 15, 15, 15, 10 };

	for (size_t i = 0; i < COUNT_OF(widths); i++)
		fprintf(prose->out, prose->is_markdown ? "| %*s " : "%*s  ",
			prose->is_markdown ? 0 : widths[i], cells[i]);
	fputs(prose->is_markdown ? "| " : "", prose->out);
}

static void write_table(const struct diff_result *result, const struct prose *prose)
{
	const struct run_comparison *comparison = result->comparison;
	enum metric metric = comparison->metric;
	size_t shown = MIN(comparison->changed.count, result->row_limit);

	fputc('\n', prose->out);
	if (!comparison->changed.count) {
		fprintf(prose->out, "No function differs%s.\n",
			comparison_baselines(comparison) > 1 ? " beyond its noise" : "");
		return;
	}
	write_cells(prose, (const char *const[]){ "Old", "New", "Change", "Percent" });
	fputs(prose->is_markdown ? "Function |\n|--:|--:|--:|--:|---|\n" : "Function\n",
	      prose->out);
	for (size_t i = 0; i < shown; i++) {
		uint32_t row = comparison->changed.items[i];
		struct measure cost = comparison->functions.items[row].cost;

		write_cells(prose, (const char *const[]){
					   amount_text(metric, cost.before).text,
					   amount_text(metric, cost.after).text,
					   change_text(metric, measure_change(cost)).text,
					   percent_text(measure_change(cost), cost.before).text });
		prose_name_in_table(prose, name_of(comparison, row));
		fputs(prose->is_markdown ? " |\n" : "\n", prose->out);
	}
	if (shown < comparison->changed.count)
		fprintf(prose->out, "%sand %s more; --top shows them\n",
			prose->is_markdown ? "\n" : "", COUNT(comparison->changed.count - shown));
}

void diff_write_prose(const struct diff_result *result, const struct prose *prose)
{
	write_total(result, prose);
	if (result->causes.count)
		fputs(prose->is_markdown ? "\nCauses:\n\n" : "\nCauses:\n", prose->out);
	for (size_t i = 0; i < result->causes.count; i++)
		write_cause(result->comparison, &result->causes.items[i], i + 1, prose);
	write_changed_code(result->comparison, prose);
	write_table(result, prose);
}
