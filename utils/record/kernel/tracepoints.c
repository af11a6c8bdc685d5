#include "utils/record/kernel/tracepoints.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/log.h"

#define TRACEFS "/sys/kernel/tracing"
#define FIRST_PID_NAMESPACE 0xeffffffc /* its inode number */

static struct error *why_unreadable(const char *name)
{
	if (access(TRACEFS "/events", F_OK) == 0 && errno == ENOENT)
		return error_new("this kernel has no tracepoint %s; use one built with "
				 "CONFIG_FTRACE_SYSCALLS",
				 name);
	if (errno == ENOENT && access(TRACEFS, F_OK) != 0)
		return error_new("this kernel has no tracefs; use one built with CONFIG_FTRACE");
	if (errno == ENOENT)
		return error_new(
			"tracefs is not mounted; as root, run 'mount -t tracefs tracefs " TRACEFS
			"'");
	return error_new("this user may not read " TRACEFS "; run as root, or have root run "
			 "'mount -o remount,gid=%u,mode=750 " TRACEFS "'",
			 (unsigned)getgid());
}

/* The number that follows `label`, at or after `text`. False if there is none. */
static bool number_after(const char *text, const char *label, uint32_t *number)
{
	const char *found = text ? strstr(text, label) : NULL;

	if (found)
		*number = (uint32_t)strtoul(found + strlen(label), NULL, 10);
	return found;
}

/* A field reads `field:pid_t pid;  offset:24;  size:4;`. */
static bool find_field(const char *format, const char *name, struct tracepoint_field *field)
{
	AUTO_FREE char *declaration = format_string(" %s;", name);
	const char *line = strstr(format, declaration);

	return number_after(line, "offset:", &field->offset) &&
	       number_after(line, "size:", &field->size) && field->size <= sizeof(uint64_t);
}

static struct error *describe(const char *name, const char *first, const char *second,
			      struct tracepoint *out)
{
	AUTO_FREE char *path = format_string(TRACEFS "/events/%s/format", name);
	AUTO_VEC byte_vec bytes = { 0 };

	if (access(path, R_OK) != 0)
		return why_unreadable(name);
	TRY(file_read(path, MIB, &bytes));
	const char *format = (const char *)bytes.items;

	if (!number_after(format, "ID: ", &out->id) ||
	    !find_field(format, first, &out->fields[0]) ||
	    !find_field(format, second, &out->fields[1]))
		return error_new("%s is not as expected; record without -k", path);
	return NULL;
}

static struct error *listen_to_system_calls(struct perf_log *log, pid_t pid,
					    const struct perf_log_options *options)
{
	struct tracepoint entry = { .kind = PERF_SYSTEM_CALL },
			  exit = { .kind = PERF_SYSTEM_RETURN };

	TRY(describe("raw_syscalls/sys_enter", "id", "id", &entry));
	TRY(describe("raw_syscalls/sys_exit", "id", "ret", &exit));
	if (perf_log_add_tracepoint(log, &entry, pid, options) &&
	    perf_log_add_tracepoint(log, &exit, pid, options))
		return NULL;
	return error_new(
		"perf_event_open failed (%s); run as root or with CAP_PERFMON, or allow it "
		"with 'sysctl kernel.perf_event_paranoid=1'",
		strerror(errno));
}

struct error *tracepoints_check(void)
{
	struct perf_log *log = perf_log_new();
	struct error *error = listen_to_system_calls(
		log, 0, &(struct perf_log_options){ .posix_clock = CLOCK_MONOTONIC });

	perf_log_close(log);
	return error_wrap(error, "-k cannot trace system calls");
}

static struct error *listen_to_wakers(struct perf_log *log, const struct perf_log_options *options)
{
	struct tracepoint waking = { .kind = PERF_WAKING };
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
		return error_new("the kernel names them by their ids outside this pid namespace; "
				 "record from the host");
	TRY(describe("sched/sched_waking", "pid", "common_flags", &waking));
	/* The event is the waker's, and that may be any process or an interrupt. */
	if (perf_log_add_tracepoint(log, &waking, -1, options))
		return NULL;
	return error_new(
		"perf_event_open failed (%s); run as root or with CAP_PERFMON, or allow it "
		"with 'sysctl kernel.perf_event_paranoid=-1'",
		strerror(errno));
}

struct error *tracepoints_listen(struct perf_log *log, pid_t pid,
				 const struct perf_log_options *options)
{
	TRY(error_wrap(listen_to_system_calls(log, pid, options), "-k cannot trace system calls"));
	log_and_free(
		error_wrap(listen_to_wakers(log, options), "-k cannot tell who wakes the threads"));
	return NULL;
}
