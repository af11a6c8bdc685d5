/* The facts that a trace states about its recording. Each is text; unknown keys are harmless. */
#pragma once

#include <stdbool.h>

#define FACT_MODE "mode" /* a trace_mode_name(); "trace" if absent */
#define FACT_VERSION "program version"
#define FACT_RECORDED_ON "recorded on"
#define FACT_COMMAND_LINE "cmdline"
#define FACT_CPU "cpu info"
#define FACT_CPU_COUNT "number of cpus"
#define FACT_MEMORY "memory info"
#define FACT_LOAD "system load"
#define FACT_KERNEL "kernel version"
#define FACT_HOSTNAME "hostname"
#define FACT_DISTRO "distro"
#define FACT_PERF_PARANOID "perf_event_paranoid"
#define FACT_KPTR_RESTRICT "kptr_restrict"
#define FACT_PROGRAM "exe image"
#define FACT_ARGUMENTS "arguments" /* the -A, -R and -a options */
#define FACT_RETURN_VALUES "return values"
#define FACT_AUTO_ARGS "auto-args"
#define FACT_PATTERN "pattern" /* "regex" or "glob" */
#define FACT_EXIT_STATUS "exit status"
#define FACT_ELAPSED "elapsed time"
#define FACT_CPU_TIME "cpu time"
#define FACT_CONTEXT_SWITCHES "context switch"
#define FACT_MAX_RSS "max rss"
#define FACT_PAGE_FAULTS "page fault"
#define FACT_DISK_IO "disk iops"
#define FACT_KEEP "keep" /* the bytes that a flight recording holds, in decimal */
#define FACT_SNAPSHOT "snapshot" /* why the flight recorder wrote this trace */
#define FACT_EMPTY_PROFILE "empty profile" /* present if no function ran */
#define FACT_NOTE "note"
#define FACT_TIME_FILTER "time filter" /* uftrace's saved `record -t`, as typed */
#define FACT_HOOK_COST "hook cost" /* picoseconds that the hooks add to a call, in decimal */

enum trace_mode { TRACE_MODE_TRACE, TRACE_MODE_PROFILE, TRACE_MODE_FIRST, TRACE_MODE_BLOCKS };

const char *trace_mode_name(enum trace_mode mode);
bool trace_mode_from_name(const char *name, enum trace_mode *out);

/* The values of FACT_EXIT_STATUS and FACT_CPU_TIME, to free. */
char *fact_exit_status(int wait_status);
char *fact_cpu_time(double system_seconds, double user_seconds);
