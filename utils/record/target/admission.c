#include "utils/record/target/admission.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/protocol/seccomp_filter.h"
#include "utils/record/target/proc.h"

long admission_ptrace_scope(void)
{
	AUTO_VEC byte_vec text = { 0 };
	AUTO(error_free)
	struct error *unknown = file_read("/proc/sys/kernel/yama/ptrace_scope", KIB, &text);

	return unknown ? 0 : strtol((char *)text.items, NULL, 10);
}

static struct error *refusal_of_ptrace(pid_t pid)
{
	long scope = admission_ptrace_scope();
	long user = proc_status(pid, "Uid");

	if (scope >= 3)
		return error_new("Yama forbids ptrace until the next boot, since "
				 "kernel.yama.ptrace_scope is 3; start the program under tracer");
	if (proc_status(getpid(), "Seccomp") > 0 || !geteuid())
		return error_new("ptrace is forbidden here; in a container, add the "
				 "capability SYS_PTRACE, or attach from the host");
	if ((uid_t)user != geteuid())
		return error_new("it belongs to user %ld; run tracer as root", user);
	if (scope)
		return error_new("Yama forbids ptrace, since kernel.yama.ptrace_scope is %ld; "
				 "run tracer as root, or set that to 0",
				 scope);
	return error_new("it forbids ptrace, as a process does that has changed its user or is not "
			 "dumpable; run tracer as root");
}

static struct error *check_tracer(pid_t tid)
{
	pid_t tracer = (pid_t)proc_status(tid, "TracerPid");

	if (tracer <= 0)
		return NULL;
	AUTO_FREE char *name = proc_name(tracer) ?: copy_string("");
	struct error *error =
		error_new("%s (process %d) has it under ptrace; detach that first", name, tracer);

	if (!*name || !strcmp(name, WATCHDOG_NAME) || proc_status(tracer, "Tgid") == getpid())
		error->code = EAGAIN;
	return error;
}

struct error *admission_check(pid_t pid)
{
	pid_t tid = proc_live_thread(pid);
	char state = proc_state(tid), byte;

	if (!state || state == 'Z' || state == 'X')
		return error_with_code(
			ESRCH, error_new("there is no such process; ps shows those that run"));
	if (proc_status(pid, "Kthread") > 0)
		return error_new("it is a thread of the kernel; use perf or ftrace");
	if (!PROC_READ(tid, 0, &byte) && (errno == EPERM || errno == EACCES))
		return refusal_of_ptrace(pid);
	return check_tracer(tid);
}

struct error *admission_explain_refusal(pid_t pid)
{
	AUTO_VEC u32_vec tids = { 0 };

	proc_threads(pid, &tids);
	VEC_FOR_EACH (tid, &tids)
		TRY(check_tracer((pid_t)*tid));
	return refusal_of_ptrace(pid);
}

static struct error *read_filters(pid_t tid, struct syscall_set *forbidden)
{
	struct sock_filter steps[BPF_MAXINSNS];

	for (uintptr_t index = 0;; index++) {
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, steps);
		const struct sock_fprog filter = { (unsigned short)length, steps };

		if (length < 0 && errno == ENOENT)
			return NULL;
		if (length < 0)
			return error_new(
				"it has a seccomp filter, which might kill it for a system "
				"call of tracer's; run tracer as root on the host, which may "
				"read the filter");
		for (uint32_t number = 0; number < 32 * SYSCALL_SET_WORDS; number++) {
			if (seccomp_filter_may_punish(&filter, number))
				forbidden->words[number / 32] |= 1U << number % 32;
		}
	}
}

/* The processes of a container all start with its filter, and tracer has lived under that. */
static bool has_own_filters(pid_t tid)
{
	uint64_t namespace = proc_pid_namespace(tid);

	return !namespace || namespace != proc_pid_namespace(getpid()) ||
	       proc_status(tid, "Seccomp_filters") != proc_status(getpid(), "Seccomp_filters") ||
	       proc_status(getpid(), "Seccomp_filters") <= 0;
}

#define NAMED(name) \
	{ \
		SYS_##name, #name \
	}

struct error *admission_read_filters(const struct tracee *tracee, struct syscall_set *forbidden)
{
	static const struct {
		unsigned number;
		const char *name;
	} needed[] = {
#ifdef SYS_mmap
		NAMED(mmap),
#endif
		NAMED(munmap),	       NAMED(mprotect), NAMED(mremap), NAMED(madvise),
		NAMED(memfd_create),   NAMED(openat),	NAMED(lseek),  NAMED(close),
		NAMED(ppoll),	       NAMED(futex),	NAMED(getpid), NAMED(gettid),
		NAMED(rt_sigprocmask),
	};

	*forbidden = (struct syscall_set){ 0 };
	VEC_FOR_EACH (thread, &tracee->threads) {
		long mode = proc_status(thread->tid, "Seccomp");

		if (mode == SECCOMP_MODE_STRICT)
			return error_new(
				"it is in seccomp's strict mode, which forbids what tracing "
				"needs; start it without that");
		if (mode == SECCOMP_MODE_FILTER && has_own_filters(thread->tid))
			TRY(read_filters(thread->tid, forbidden));
	}
	for (size_t i = 0; i < COUNT_OF(needed); i++) {
		if (syscall_set_has(forbidden, needed[i].number))
			return error_new("its seccomp filter would kill it for the system call %s; "
					 "allow that, or start it without the filter",
					 needed[i].name);
	}
	return NULL;
}
