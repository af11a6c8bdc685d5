/* sandbox HOW PROGRAM...: runs a program with a restriction that it and its children keep. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PR_FORBID_WRITABLE_CODE 65 /* PR_SET_MDWE */

static int filter(unsigned number, unsigned verdict)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps });
}

static int restrict_self(const char *how)
{
	if (!strcmp(how, "kill-memfd"))
		return filter(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
	if (!strcmp(how, "kill-flock"))
		return filter(SYS_flock, SECCOMP_RET_KILL_PROCESS);
	if (!strcmp(how, "deny-ptrace"))
		return filter(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
	if (!strcmp(how, "deny-perf"))
		return filter(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES);
	if (!strcmp(how, "deny-unshare"))
		return filter(SYS_unshare, SECCOMP_RET_ERRNO | EPERM);
	if (!strcmp(how, "mdwe"))
		return prctl(PR_FORBID_WRITABLE_CODE, 1, 0, 0, 0);
	return -1;
}

int main(int argc, char **argv)
{
	return argc < 3 || restrict_self(argv[1]) ? 77 : execvp(argv[2], argv + 2);
}
