/* `tracer report`: its options, and the choice among the tables of cmds/report/. */
#include "cmds/report.h"

#include "cmds/cli/command.h"
#include "cmds/options/output.h"
#include "cmds/options/times.h"
#include "cmds/report/views.h"
#include "utils/base/log.h"
#include "utils/base/text.h"

static struct error *choose_total(void *field, const char *value)
{
	(void)value;
	*(enum report_average *)field |= AVERAGE_TOTAL;
	return NULL;
}

static struct error *choose_self(void *field, const char *value)
{
	(void)value;
	*(enum report_average *)field |= AVERAGE_SELF;
	return NULL;
}

#define FORMAT_CHOICES "normal|csv"

static struct error *parse_format(void *field, const char *value)
{
	int is_csv;
	TRY(refuse_html_format(value));
	TRY(option_choice(value, FORMAT_CHOICES, &is_csv));
	*(bool *)field = is_csv;
	return NULL;
}

static struct error *parse_policy(void *field, const char *value)
{
	struct diff_policy *policy = field;
	bool *const settings[] = { &policy->is_signed, &policy->is_percent, &policy->is_full };
	AUTO_FREE char *copy = copy_string(value);
	for (char *rest = copy; rest;) {
		int choice;
		TRY(option_choice(text_trim(strsep(&rest, ",")),
				  "abs|no-abs|no-percent|percent|compact|full", &choice));
		*settings[choice / 2] = choice % 2;
	}
	return NULL;
}

static struct error *parse_sort_column(void *field, const char *value)
{
	int column;
	TRY(option_choice(value, "0|1|2", &column));
	((struct diff_policy *)field)->sort_column = column == 0 ? SORT_BY_BASE :
						     column == 1 ? SORT_BY_OTHER :
								   SORT_BY_CHANGE;
	return NULL;
}

static struct error *parse_unit(void *field, const char *value)
{
	return option_choice(value, UNIT_CHOICES, field);
}

static struct error *parse_top(void *field, const char *value)
{
	TRY(option_count(field, value));
	return *(uint64_t *)field ? NULL : error_new("that leaves no rows; give at least 1");
}

#define AT(member) offsetof(struct report_options, member)

const struct option_spec report_option_rows[] = {
	{ "output-fields", 'f', "FIELD,...", option_string, AT(fields),
	  "columns: total self call wait size p50 p90 p99 total-avg self-max..., +FIELD, all or none" },
	{ "sort", 's', "KEY,...", option_string, AT(sort),
	  "order the rows by these fields, or by func (default: total)" },
	{ "avg-total", 0, NULL, choose_total, AT(average),
	  "show the average, shortest and longest total time" },
	{ "avg-self", 0, NULL, choose_self, AT(average), "the same for self time" },
	{ "top", 0, "N", parse_top, AT(top), "show only the first N rows" },
	{ "srcline", 0, NULL, option_set, AT(srcline), "show where each function is defined" },
	{ "compensate", 0, NULL, option_set, AT(compensate),
	  "measured times, with only the hooks' least cost taken off self times" },
	{ "format", 0, FORMAT_CHOICES, parse_format, AT(csv), "with csv, times are nanoseconds" },
	{ "by", 0, UNIT_CHOICES, parse_unit, AT(unit),
	  "split self time by source line, or by inlined function" },
	{ "task", 0, NULL, option_set, AT(by_task),
	  "a row for each thread; fields: total self tid func" },
	{ "slowest", 0, "FUNC", option_string, AT(slowest),
	  "the 10 longest calls of FUNC, with their values and their ranges for replay -r" },
	{ "no-args", 0, NULL, option_set, AT(no_args), "leave those values out" },
	{ "locks", 0, NULL, option_set, AT(locks),
	  "the locks that threads waited for most, and where they were held" },
	{ "advise", 0, NULL, option_set, AT(advise),
	  "name the tiny, hot functions that are worth excluding" },
	{ "diff", 0, "DIR", option_string, AT(diff), "show how DIR differs from the input" },
	{ "diff-policy", 0, "POLICY,...", parse_policy, AT(policy),
	  "abs or no-abs, no-percent or percent, compact or full" },
	{ "sort-column", 0, "0|1|2", parse_sort_column, AT(policy),
	  "sort a diff by the input, by DIR or by the change (default: 2)" },
	{ 0 },
};

struct error *report_check_options(const struct report_options *options)
{
	if (options->by_task + options->advise + options->locks + !!options->diff +
		    !!options->slowest + !!options->unit >
	    1)
		return error_new(
			"--task, --by, --diff, --slowest, --locks and --advise are different reports; choose one");
	if (options->average == AVERAGE_BOTH)
		return error_new(
			"--avg-total and --avg-self do not go together; choose one, or use "
			"-f total-avg,self-avg");
	if ((options->advise || options->slowest || options->locks || options->unit) &&
	    (options->fields || options->sort || options->average))
		return error_new(
			"%s has columns and an order of its own; leave out -f, -s and --avg-*",
			options->advise ? "--advise" :
			options->unit	? "--by" :
			options->locks	? "--locks" :
					  "--slowest");
	return options->by_task ? check_task_options(options) : check_function_options(options);
}

struct error *report_run(const struct report_options *options, struct reading_options *reading)
{
	TRY(report_check_options(options));
	TRY(reading_settle_inputs(reading));
	if (!options->unit)
		times_settle(reading, options->diff);
	if (options->fields && options->average)
		log_warning("-f chooses the columns, so --avg-total and --avg-self are ignored");
	AUTO_OUTPUT struct output output = { 0 };
	struct report report = { .options = options, .reading = reading, .output = &output };
	TRY(options->by_task ? report_tasks(&report) :
	    options->slowest ? report_slowest(&report) :
	    options->locks   ? report_locks(&report) :
	    options->advise  ? report_advice(&report) :
	    options->unit    ? report_breakdown(&report) :
	    options->diff    ? report_diff(&report) :
			       report_functions(&report));
	return output_commit(&output);
}

struct error *report_start_output(const struct report *report, struct table_style *style)
{
	const struct report_options *options = report->options;
	*style = (struct table_style){ .is_csv = options->csv,
				       .with_source = options->srcline && !options->by_task,
				       .row_limit = options->top ?: UINT64_MAX };
	TRY(open_result(options->output, true, report->output, &style->has_color));
	style->stream = report->output->stream;
	return NULL;
}

struct command_options {
	struct reading_options reading;
	struct report_options report;
};

static struct error *run(struct invocation *invocation)
{
	struct command_options *options = invocation->options;
	return report_run(&options->report, &options->reading);
}

const struct command report_command = {
	.name = "report",
	.summary = "print each function's calls and times",
	.description =
		"Prints a row for each function name, summed over all threads and inputs. Total "
		"time includes what the function calls, and counts recursion once. Self time does "
		"not. Both are the program's own time on the CPU, without hooks or waits. Profiles "
		"are read as well as traces.",
	.examples =
		(const struct command_example[]){
			{ "tracer report -s self --top 20",
			  "the functions that spend the most time in their own code" },
			{ "tracer report --by line --top 10", "the hottest lines of source" },
			{ "tracer report -f call,p50,p99",
			  "typical and bad times of single calls" },
			{ "tracer report --slowest main", "the longest calls of a function" },
			{ "tracer report --locks", "contended locks, after record --locks" },
			{ "tracer report --advise", "what to exclude to make tracing cheaper" },
			{ 0 },
		},
	.groups =
		(const struct option_group[]){
			MERGING_GROUPS(offsetof(struct command_options, reading)),
			TIMES_GROUP(offsetof(struct command_options, reading)),
			{ "Report", report_option_rows, offsetof(struct command_options, report) },
			{ "Output", (const struct option_spec[]){ OUTPUT_ROW(AT(output)), { 0 } },
			  offsetof(struct command_options, report) },
			{ 0 },
		},
	.options_size = sizeof(struct command_options),
	.run = run,
};
