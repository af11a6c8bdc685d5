#include "utils/record/target/syscall_filters.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "utils/protocol/seccomp_filter.h"
#include "utils/record/target/proc.h"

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

struct error *syscall_filters_read(pid_t tid, struct syscall_set *forbidden)
{
	long mode = proc_status(tid, "Seccomp");

	if (mode == SECCOMP_MODE_STRICT)
		return error_new("it is in seccomp's strict mode, which forbids what tracing "
				 "needs; start it without that");
	return mode == SECCOMP_MODE_FILTER && has_own_filters(tid) ? read_filters(tid, forbidden) :
								     NULL;
}
