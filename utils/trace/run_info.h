/* What a trace states about its recording. Each value is text; unknown keys are harmless. */
#pragma once

#include <stdbool.h>

#include "utils/trace/modes.h"

#define INFO_MODE "mode" /* see modes.h; "trace" if absent */
#define INFO_VERSION "program version"
#define INFO_RECORDED_ON "recorded on"
#define INFO_COMMAND_LINE "cmdline"
#define INFO_CPU "cpu info"
#define INFO_CPU_COUNT "number of cpus"
#define INFO_MEMORY "memory info"
#define INFO_LOAD "system load"
#define INFO_KERNEL "kernel version"
#define INFO_HOSTNAME "hostname"
#define INFO_DISTRO "distro"
#define INFO_PERF_PARANOID "perf_event_paranoid"
#define INFO_KPTR_RESTRICT "kptr_restrict"
#define INFO_PROGRAM "exe image"
#define INFO_ARGUMENTS "arguments" /* the -A, -R and -a options */
#define INFO_RETURN_VALUES "return values"
#define INFO_PROBES "probes"
#define INFO_AUTO_ARGS "auto-args"
#define INFO_LOCKS "locks" /* present with --locks */
#define INFO_SELECTION "selection" /* the options that chose among the calls, or "none" */
#define INFO_PATTERN "pattern" /* "regex" or "glob" */
#define INFO_EXIT_STATUS "exit status"
#define INFO_ELAPSED "elapsed time"
#define INFO_CPU_TIME "cpu time"
#define INFO_CONTEXT_SWITCHES "context switch"
#define INFO_MAX_RSS "max rss"
#define INFO_PAGE_FAULTS "page fault"
#define INFO_DISK_IO "disk iops"
#define INFO_KEEP "keep" /* the bytes that a flight recording holds, in decimal */
#define INFO_SNAPSHOT "snapshot" /* why the flight recorder wrote this trace */
#define INFO_EMPTY_PROFILE "empty profile" /* present if no function ran */
#define INFO_NOTE "note"
#define INFO_TIME_FILTER "time filter" /* uftrace's saved `record -t`, as typed */
#define INFO_HOOK_COST "hook cost" /* picoseconds that the hooks add to a call, in decimal */
/* These are nanoseconds, in decimal. The last three are sums over all threads. */
#define INFO_SAMPLE_PERIOD "sample period" /* 0 if there was no timer */
#define INFO_SAMPLES_KERNEL "samples kernel" /* 1 if the timer ran there too */
#define INFO_OWN_TIME "own time"
#define INFO_TRACING_TIME "tracing time"
#define INFO_WAITING_TIME "waiting time"
#define INFO_NO_SAMPLING "no sampling" /* why not, and the remedy */
#define INFO_OWN_TIMES_FROM "own times from" /* the tick up to which a snapshot lacks calls */
#define INFO_SAMPLES_DROPPED "samples dropped" /* present if its calls reach back further */
#define INFO_THROTTLED "throttled" /* present if some calls may have only been counted */

/* Gives false for a mode that this tracer does not know. */
bool trace_content_of_mode(const char *name, enum trace_content *out);

/* The values of INFO_EXIT_STATUS and INFO_CPU_TIME, to free. */
char *run_info_exit_status(int wait_status);
char *run_info_cpu_time(double system_seconds, double user_seconds);
