#include "utils/record/target/admission.h"

#include <unistd.h>

#include TRACER_MACHINE_HEADER
#include "utils/base/file.h"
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

/* A thread goes on by a return that no call has made, and a copy of blocks corrects some. */
static bool has_shadow_stack(pid_t tid)
{
	AUTO_VEC byte_vec text = { 0 };

	return proc_read(tid, "status", &text) &&
	       strstr((char *)text.items, "\nx86_Thread_features:\tshstk");
}

static struct error *refusal_of_shadow_stack(void)
{
	return error_new("it runs with a shadow stack, which attaching would violate; "
			 "start it under tracer");
}

struct error *admission_check_stopped(const struct tracee *tracee)
{
	bool (*is_guarded)(pid_t tid) = tracee->ops->has_shadow_stack;

	return is_guarded && is_guarded(tracee->threads.items[0].tid) ? refusal_of_shadow_stack() :
									NULL;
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
	if (has_shadow_stack(tid))
		return refusal_of_shadow_stack();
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
		{ MACHINE_SYS_MMAP, "mmap" },
		NAMED(munmap),
		NAMED(mprotect),
		NAMED(mremap),
		NAMED(madvise),
		NAMED(memfd_create),
		NAMED(openat),
		NAMED(lseek),
		NAMED(close),
		NAMED(ppoll),
		NAMED(futex),
		NAMED(getpid),
		NAMED(gettid),
		NAMED(rt_sigprocmask),
		NAMED(rt_sigreturn),
	};

	*forbidden = (struct syscall_set){ 0 };
	VEC_FOR_EACH (thread, &tracee->threads)
		TRY(syscall_filters_read(thread->tid, forbidden));
	for (size_t i = 0; i < COUNT_OF(needed); i++) {
		if (syscall_set_has(forbidden, needed[i].number))
			return error_new("its seccomp filter would kill it for the system call %s; "
					 "allow that, or start it without the filter",
					 needed[i].name);
	}
	return NULL;
}
