#include "libmcount/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/single_threaded.h>

#include "libmcount/access.h"
#include "libmcount/generations.h"
#include "libmcount/processes/clone_children.h"

#pragma weak __libc_single_threaded

struct ring_owner process_identity = { .executable = NO_MODULE };
bool process_is_left_out;

/* For a process with no /proc, as in a chroot. */
static bool seems_to_have_other_ids(void)
{
	return process_identity.foreign_namespace || SYSCALL(getpid) == 1 ||
	       SYSCALL(kill, session->recorder_pid, 0) == -ESRCH;
}

uint32_t process_foreign_namespace(void)
{
	char link[sizeof("pid:[4294967295]")] = "";
	const char *number = link + strlen("pid:[");

	if (syscall_failed(
		    SYSCALL(readlinkat, AT_FDCWD, "/proc/self/ns/pid", link, sizeof(link) - 1)))
		return seems_to_have_other_ids() ? UNKNOWN_NAMESPACE : 0;
	uint32_t namespace = take_decimal(&number);

	return namespace == session->pid_namespace ? 0 : namespace;
}

bool process_has_one_thread(void)
{
	return &__libc_single_threaded && __libc_single_threaded && !clone_has_children();
}

void process_begin(void)
{
	static uint32_t beginnings;

	process_identity.is_forked = process_identity.pid != 0;
	process_identity.parent_pid = process_identity.pid ?: (int32_t)SYSCALL(getppid);
	process_identity.pid = (int32_t)SYSCALL(getpid);
	process_identity.process = ++session->process_count;
	process_identity.foreign_namespace = process_foreign_namespace();
	generations.process = ++beginnings;
	generations_advance();
}

void process_begin_child(struct child *child)
{
	child->tid = (int32_t)SYSCALL(gettid);
	/* The kernel then frees the place, however the child ends, and at exec. */
	if (!(child->flags & CLONE_CHILD_CLEARTID))
		SYSCALL(set_tid_address, &child->tid);
	if (!(child->flags & CLONE_THREAD)) {
		child->identity.parent_pid = child->identity.pid;
		child->identity.pid = (int32_t)SYSCALL(getpid);
		child->identity.process = ++session->process_count;
		child->identity.is_forked = true;
		child->identity.foreign_namespace = process_foreign_namespace();
	}
}
