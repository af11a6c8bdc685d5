/* Prints what was gained. */
#include <math.h>
#include <stdio.h>

#include "cmds/optimize/job.h"
#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/base/units.h"

#define ROW "  %-16s%15s%15s%10s   %s\n"
/* An interval wider than this could hide a gain that is worth more rounds. */
#define WIDE_INTERVAL 1.04

static const char *const metric_names[METRIC_COUNT] = {
	[METRIC_WALL_NS] = "time",
	[METRIC_CPU_NS] = "CPU time",
	[METRIC_PEAK_BYTES] = "peak memory",
	[METRIC_FAULTS] = "page faults",
};

static struct unit_text amount_text(enum metric metric, double value)
{
	struct unit_text amount;

	if (metric == METRIC_PEAK_BYTES)
		return size_text(llround(value));
	if (metric == METRIC_FAULTS)
		return count_text(llround(value));
	snprintf(amount.text, sizeof(amount.text), value < NS_PER_S ? "%.2f ms" : "%.3f s",
		 value / (value < NS_PER_S ? NS_PER_MS : NS_PER_S));
	return amount;
}

static struct unit_text change_text(double ratio)
{
	struct unit_text change;

	snprintf(change.text, sizeof(change.text), "%+.1f%%", 100 * (ratio - 1));
	return change;
}

static void print_measured(enum metric metric, const struct paired_ratio *ratio)
{
	AUTO_FREE char *interval = format_string("%s to %s", change_text(ratio->low).text,
						 change_text(ratio->high).text);

	printf(ROW, metric_names[metric], amount_text(metric, ratio->before).text,
	       amount_text(metric, ratio->after).text, change_text(ratio->ratio).text, interval);
}

static void print_counted(const char *name, uint64_t before, uint64_t after, const char *remark)
{
	printf(ROW, name, count_text(before).text, count_text(after).text,
	       change_text((double)MAX(after, 1) / (double)MAX(before, 1)).text, remark);
}

/* The caller frees it. */
static char *remark_on(const struct tally *before, const struct tally *after)
{
	uint64_t fewer = MIN(before->calls, after->calls), more = MAX(before->calls, after->calls);

	/* A layout changes no calls, so the work varies, or other functions were counted. */
	if (more - fewer > MAX(fewer / 20, 100))
		return format_string("not comparable: of %s and %s calls",
				     count_text(before->calls).text, count_text(after->calls).text);
	if (before->uncounted_functions || after->uncounted_functions)
		return format_string("counted in one run, but for %s and %s functions",
				     count_text(before->uncounted_functions).text,
				     count_text(after->uncounted_functions).text);
	return copy_string("counted in one run");
}

static void print_tallies(const struct tally *before, const struct tally *after)
{
	AUTO_FREE char *remark = remark_on(before, after);

	print_counted("code pages", before->pages, after->pages, remark);
	print_counted("taken branches", before->taken_branches, after->taken_branches, remark);
}

static void print_compared(struct compared compared)
{
	printf("The same in every run: exit status%s%s", compared.has_stdout ? ", stdout" : "",
	       compared.has_stderr ? ", stderr" : "");
	if (compared.files)
		printf(", %s written file%s", count_text(compared.files).text,
		       compared.files == 1 ? "" : "s");
	puts(compared.has_stdout || compared.has_stderr || compared.files ?
		     "." :
		     ". There was no output to compare.");
}

static void print_conclusion(const char *name, const struct timing *timing)
{
	const struct paired_ratio *time = &timing->metrics[METRIC_WALL_NS];
	const struct paired_ratio *cpu = &timing->metrics[METRIC_CPU_NS];
	enum change change = paired_change(time);

	printf("%s: %s runs at %.2fx the original's speed (%.2fx to %.2fx, in %zu rounds)",
	       change == CHANGE_LESS ? "Faster" :
	       change == CHANGE_MORE ? "Slower" :
				       "No measurable gain",
	       name, 1 / time->ratio, 1 / time->high, 1 / time->low, timing->rounds);
	if (change == CHANGE_UNKNOWN && paired_change(cpu) == CHANGE_LESS)
		printf(", though it takes %.1f%% less CPU time", 100 * (1 - cpu->ratio));
	if (change == CHANGE_UNKNOWN && time->high / time->low > WIDE_INTERVAL)
		printf("; more --runs, or a quieter machine, would narrow that");
	puts(change == CHANGE_MORE ? "; keep the original." : ".");
}

void job_print_verdict(const struct job *job, const struct timing *timing,
		       const struct tally *tallies)
{
	AUTO_FREE char *name = text_for_terminal(job->options->output);
	AUTO_FREE char *interval = format_string("%d%% interval", CONFIDENCE_PERCENT);

	printf(ROW, "", "original", "new", "change", interval);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		print_measured(metric, &timing->metrics[metric]);
	if (tallies)
		print_tallies(&tallies[SIDE_ORIGINAL], &tallies[SIDE_NEW]);
	print_compared(trial_compared(&job->trial));
	print_conclusion(name, timing);
}
