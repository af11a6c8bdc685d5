#include "utils/record/run_info.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "utils/base/text.h"
#include "utils/base/units.h"

static PRINTF_LIKE(3) void state(struct trace_writer *writer, const char *key, const char *format,
				 ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *value = format_string_v(format, arguments);

	va_end(arguments);
	trace_writer_info(writer, key, value);
}

/*
 * States what follows `label`, and any ':' or '=', on the first line of the file that begins with
 * it. Reading no further matters for /proc/cpuinfo, which the kernel makes up one CPU at a time.
 */
static bool state_from_file(struct trace_writer *writer, const char *key, const char *path,
			    const char *label)
{
	FILE *file = fopen(path, "re");
	char line[512];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = text_starts_with(line, label);
	if (file)
		fclose(file);
	if (found) {
		char *value = line + strlen(label);

		trace_writer_info(writer, key, text_trim(value + strspn(value, " \t:=")));
	}
	return found;
}

static void state_memory_and_load(struct trace_writer *writer)
{
	struct sysinfo system;

	if (sysinfo(&system))
		return;
	double gib_per_unit = (double)system.mem_unit / GIB;
	double load_unit = 1 << SI_LOAD_SHIFT;

	state(writer, INFO_MEMORY, "%.1f / %.1f GB (free / total)",
	      (double)system.freeram * gib_per_unit, (double)system.totalram * gib_per_unit);
	state(writer, INFO_LOAD, "%.2f / %.2f / %.2f (1 / 5 / 15 min)",
	      (double)system.loads[0] / load_unit, (double)system.loads[1] / load_unit,
	      (double)system.loads[2] / load_unit);
}

static void state_system(struct trace_writer *writer)
{
	struct utsname system = { 0 };

	uname(&system);
	state(writer, INFO_KERNEL, "%s %s", system.sysname, system.release);
	trace_writer_info(writer, INFO_HOSTNAME, system.nodename);
	if (!state_from_file(writer, INFO_CPU, "/proc/cpuinfo", "model name"))
		trace_writer_info(writer, INFO_CPU, system.machine);
	state(writer, INFO_CPU_COUNT, "%d / %d (online / possible)", get_nprocs(),
	      get_nprocs_conf());
	state_memory_and_load(writer);
	state_from_file(writer, INFO_DISTRO, "/etc/os-release", "PRETTY_NAME");
	state_from_file(writer, INFO_PERF_PARANOID, "/proc/sys/kernel/perf_event_paranoid", "");
	state_from_file(writer, INFO_KPTR_RESTRICT, "/proc/sys/kernel/kptr_restrict", "");
}

void run_info_write_start(struct trace_writer *writer, const char *version, char *const *argv,
			  const char *program)
{
	AUTO_FREE char *absolute = realpath(program, NULL);
	AUTO_FREE char *command_line = words_for_shell((const char *const *)argv);
	time_t now = time(NULL);
	char date[32];

	trace_writer_info(writer, INFO_VERSION, version);
	if (ctime_r(&now, date))
		trace_writer_info(writer, INFO_RECORDED_ON, text_trim(date));
	trace_writer_info(writer, INFO_COMMAND_LINE, command_line);
	trace_writer_info(writer, INFO_PROGRAM, absolute ? absolute : program);
	state_system(writer);
}

void run_info_write_end(struct trace_writer *writer, int wait_status, uint64_t elapsed_ns,
			const struct rusage *usage)
{
	AUTO_FREE char *status = run_info_exit_status(wait_status);
	AUTO_FREE char *cpu_time =
		run_info_cpu_time((double)timeval_ns(usage->ru_stime) / NS_PER_S,
				  (double)timeval_ns(usage->ru_utime) / NS_PER_S);

	trace_writer_info(writer, INFO_EXIT_STATUS, status);
	state(writer, INFO_ELAPSED, "%" PRIu64 ".%09" PRIu64 " sec",
	      (uint64_t)(elapsed_ns / NS_PER_S), (uint64_t)(elapsed_ns % NS_PER_S));
	trace_writer_info(writer, INFO_CPU_TIME, cpu_time);
	state(writer, INFO_CONTEXT_SWITCHES, "%ld / %ld (voluntary / involuntary)", usage->ru_nvcsw,
	      usage->ru_nivcsw);
	state(writer, INFO_MAX_RSS, "%ld KB", usage->ru_maxrss);
	state(writer, INFO_PAGE_FAULTS, "%ld / %ld (major / minor)", usage->ru_majflt,
	      usage->ru_minflt);
	state(writer, INFO_DISK_IO, "%ld / %ld (read / write)", usage->ru_inblock,
	      usage->ru_oublock);
}

void run_info_write_captures(struct trace_writer *writer, const struct filter_options *filter,
			     bool auto_args)
{
	static const char *const run_info[] = {
		['A'] = INFO_ARGUMENTS, ['R'] = INFO_RETURN_VALUES
	};
	char *specs[COUNT_OF(run_info)] = { 0 };

	VEC_FOR_EACH (argument, &filter->arguments) {
		if (argument->option != 'A' && argument->option != 'R')
			continue;
		char **all = &specs[(int)argument->option];
		AUTO_FREE char *earlier = *all;

		*all = format_string("%s%s%s", earlier ?: "", earlier ? ";" : "", argument->text);
		trace_writer_info(writer, run_info[(int)argument->option], *all);
	}
	free(specs['A']);
	free(specs['R']);
	AUTO_FREE char *probes = NULL;

	VEC_FOR_EACH (event, &filter->probes) {
		AUTO_FREE char *earlier = probes;

		probes = format_string("%s%s%s", earlier ?: "", earlier ? ";" : "", *event);
		trace_writer_info(writer, INFO_PROBES, probes);
	}
	if (auto_args)
		trace_writer_info(writer, INFO_AUTO_ARGS, "true");
}

static PRINTF_LIKE(2) void add_option(char **all, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *option = format_string_v(format, arguments), *earlier = *all;

	va_end(arguments);
	*all = format_string("%s%s%s", earlier ?: "", earlier ? " " : "", option);
}

void run_info_write_selection(struct trace_writer *writer, const struct filter_options *filter,
			      const struct plan_options *plan)
{
	const struct {
		const char *name;
		uint64_t value;
		const char *unit; /* NULL if it takes no value */
	} settings[] = {
		{ "-D", filter->depth, "" },
		{ "--max-stack", filter->max_stack, "" },
		{ "-Z", filter->min_size, "" },
		{ "-t", filter->min_time_ns, "ns" },
		{ "--trace=off", filter->starts_off, NULL },
		{ "--no-libcall", filter->no_libcall, NULL },
		{ "--nest-libcall", plan->nest_libcall, NULL },
	};
	AUTO_FREE char *all = NULL;

	VEC_FOR_EACH (argument, &filter->arguments) {
		if (argument->option != 'A' && argument->option != 'R')
			add_option(&all, "-%c %s", argument->option, argument->text);
	}
	VEC_FOR_EACH (argument, &plan->patching.arguments)
		add_option(&all, "-%c %s", argument->unpatches ? 'U' : 'P', argument->text);
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		if (settings[i].value && settings[i].unit)
			add_option(&all, "%s %" PRIu64 "%s", settings[i].name, settings[i].value,
				   settings[i].unit);
		else if (settings[i].value)
			add_option(&all, "%s", settings[i].name);
	}
	trace_writer_info(writer, INFO_SELECTION, all ?: "none");
}
