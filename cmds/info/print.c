#include "cmds/info/print.h"

#include <inttypes.h>

#include "utils/base/printer.h"
#include "utils/base/text.h"
#include "utils/base/text_file.h"
#include "utils/base/units.h"
#include "utils/trace/samples/stored.h"

static const char *const system_run_info[] = {
	INFO_VERSION, INFO_RECORDED_ON, INFO_COMMAND_LINE, INFO_CPU,	INFO_CPU_COUNT, INFO_MEMORY,
	INFO_LOAD,    INFO_KERNEL,	INFO_HOSTNAME,	   INFO_DISTRO, NULL,
};

static const char *const kernel_settings[] = { INFO_PERF_PARANOID, INFO_KPTR_RESTRICT, NULL };

static const char *const process_run_info[] = {
	INFO_ARGUMENTS,	  INFO_RETURN_VALUES, INFO_AUTO_ARGS, INFO_PROBES,	     INFO_PATTERN,
	INFO_EXIT_STATUS, INFO_ELAPSED,	      INFO_CPU_TIME,  INFO_CONTEXT_SWITCHES, INFO_MAX_RSS,
	INFO_PAGE_FAULTS, INFO_DISK_IO,	      NULL,
};

static void print_heading(const char *title, FILE *out)
{
	fprintf(out, "# %s\n# ", title);
	for (size_t i = strlen(title); i; i--)
		fputc('=', out);
	fputc('\n', out);
}

static void print_label(const char *label, FILE *out)
{
	fprintf(out, "# %-20s: ", label);
}

static void print_line(const char *label, const char *value, FILE *out)
{
	if (!value)
		return;
	AUTO_FREE char *shown = text_for_terminal(value);

	print_label(label, out);
	fprintf(out, "%s\n", shown);
}

static void print_run_info(const struct trace *trace, const char *const *keys, FILE *out)
{
	for (; *keys; keys++)
		print_line(*keys, trace_info(trace, *keys), out);
}

static void print_system(const struct trace *trace, FILE *out)
{
	print_heading("system information", out);
	print_run_info(trace, system_run_info, out);
}

void info_print_system(const struct trace *trace, FILE *out)
{
	print_system(trace, out);
	print_run_info(trace, kernel_settings, out);
}

/* A thread from start to end, over all the programs that it ran. */
struct thread_row {
	const struct task *task; /* its last */
	uint64_t first_ns;
	uint64_t bytes;
};

typedef VEC(struct thread_row) thread_rows;

static thread_rows gather_threads(const struct trace *trace)
{
	const struct catalog *catalog = trace_catalog(trace);
	AUTO_MAP struct map by_tid = { 0 };
	thread_rows rows = { 0 };

	for (uint32_t i = 0; i < catalog->tasks.count; i++) {
		const struct task *task = &catalog->tasks.items[i];
		struct task_summary summary = trace_task_summary(trace, i);
		uint64_t *position =
			map_at(&by_tid, map_pair((uint32_t)task->pid, (uint32_t)task->tid));

		if (!*position) {
			VEC_PUSH(&rows, { 0 });
			*position = rows.count;
		}
		struct thread_row *row = &rows.items[*position - 1];

		row->task = task;
		row->first_ns = row->first_ns ?: summary.born_ns ?: summary.first_ns;
		row->bytes += summary.bytes;
	}
	return rows;
}

const struct module *info_program(const struct trace *trace)
{
	const struct catalog *catalog = trace_catalog(trace);

	return catalog->tasks.count ? &catalog->modules.items[catalog->tasks.items[0].executable] :
				      NULL;
}

static void print_process(const struct trace *trace, FILE *out)
{
	AUTO_VEC thread_rows rows = gather_threads(trace);
	const struct module *program = info_program(trace);

	print_heading("process information", out);
	print_label("number of tasks", out);
	fprintf(out, "%zu\n", rows.count);
	print_label("task list", out);
	VEC_FOR_EACH (row, &rows) {
		AUTO_FREE char *name = text_for_terminal(row->task->name);

		fprintf(out, "%s%d(%s)", row == rows.items ? "" : ", ", row->task->tid, name);
	}
	fputc('\n', out);
	print_line(INFO_PROGRAM, trace_info(trace, INFO_PROGRAM), out);
	print_line("build id", program && program->has_build_id ? program->identity : NULL, out);
	print_run_info(trace, process_run_info, out);
}

static void print_totals(const struct trace *trace, FILE *out)
{
	const struct catalog *catalog = trace_catalog(trace);
	struct task_summary total = { 0 };

	for (uint32_t task = 0; task < catalog->tasks.count; task++) {
		total.calls += trace_task_summary(trace, task).calls;
		total.bytes += trace_task_summary(trace, task).bytes;
	}
	uint64_t counted = trace_counted_call_count(trace);

	print_line("calls", count_text(total.calls + counted).text, out);
	if (counted)
		print_line("only counted", count_text(counted).text, out);
	print_line("functions", count_text(catalog->functions.count).text, out);
	print_line("size of events", size_text(total.bytes).text, out);
}

static void print_time(const char *label, const struct trace *trace, const char *key, FILE *out)
{
	struct number_text time = duration_phrase(trace_info_number(trace, key));

	if (trace_info_number(trace, key))
		print_line(label, time.text, out);
}

static void print_trace(const struct trace *trace, const char *patched, FILE *out)
{
	static const char *const states[] = {
		[TRACE_WHOLE] = "whole",
		[TRACE_GROWING] = "still being recorded",
		[TRACE_CUT] = "cut short or damaged",
	};
	bool has_only_gaps = trace_state(trace) == TRACE_WHOLE && trace_gaps(trace)->count;

	print_heading("trace information", out);
	print_line(INFO_MODE, trace_mode_name(trace), out);
	print_line("state", has_only_gaps ? "has gaps" : states[trace_state(trace)], out);
	print_line(INFO_SNAPSHOT, trace_info(trace, INFO_SNAPSHOT), out);
	if (trace_content(trace) == HOLDS_CALLS)
		print_totals(trace, out);
	print_line("patched", patched, out);
	print_line(INFO_THROTTLED, trace_info(trace, INFO_THROTTLED), out);
	print_time("own time on the CPU", trace, INFO_OWN_TIME, out);
	print_time("tracing cost", trace, INFO_TRACING_TIME, out);
	VEC_FOR_EACH (gap, trace_gaps(trace))
		print_line("gap", *gap, out);
}

static void print_note(const char *note, FILE *out)
{
	AUTO_FREE char *copy = copy_string(note);
	struct text_file lines = { .next = copy };

	print_heading("extra note information", out);
	for (char *line; (line = text_file_line(&lines));) {
		while (line) {
			AUTO_FREE char *shown = text_for_terminal(strsep(&line, "\t"));

			fprintf(out, "%s%c", shown, line ? '\t' : '\n');
		}
	}
}

static bool is_ordinary(const struct trace *trace)
{
	return trace_content(trace) == HOLDS_CALLS && trace_state(trace) == TRACE_WHOLE &&
	       !trace_info(trace, INFO_SNAPSHOT) && !trace_gaps(trace)->count;
}

void info_print(const struct trace *trace, bool with_contents, FILE *out)
{
	AUTO_FREE char *patched = info_patched_share(trace);

	print_system(trace, out);
	fputs("#\n", out);
	print_process(trace, out);
	if (with_contents || patched || !is_ordinary(trace)) {
		fputs("#\n", out);
		print_trace(trace, patched, out);
	}
	if (trace_info(trace, INFO_NOTE)) {
		fputs("#\n", out);
		print_note(trace_info(trace, INFO_NOTE), out);
	}
	fputc('\n', out);
}

void info_print_tasks(const struct trace *trace, FILE *out)
{
	AUTO_VEC thread_rows rows = gather_threads(trace);

	fputs("#         TIMESTAMP       FLAGS     TID    TASK              DATA SIZE\n", out);
	VEC_FOR_EACH (row, &rows) {
		const struct task *task = row->task;
		AUTO_FREE char *name = text_for_terminal(task->name);
		const char *flags = task->tid != task->pid ? "" : task->is_forked ? "F" : "FS";

		/* As in uftrace, the digits after the dot are KiB. */
		fprintf(out, "%24s  %-5s  [%6d]  %-16s  %5llu.%03llu MB\n",
			timestamp_text(trace_has_times(trace) ? row->first_ns : 0).text, flags,
			task->tid, name, row->bytes / MIB, MIN(row->bytes % MIB / KIB, 999));
	}
}
