// Runs a command as a container would: perf_event_open fails.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps }))
		return 1;
	return execvp(argv[1], argv + 1);
}
