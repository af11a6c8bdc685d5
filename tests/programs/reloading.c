/*
 * `reloading LOADS CALLS` loads, calls and unloads a library LOADS times. It then loads it for
 * CALLS calls, and a last one that is fatal if libmcount has a question for the recorder.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void call(void *library)
{
	((void (*)(void))dlsym(library, "call"))();
}

/* Each question starts with gettid. */
static int forbid_questions(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	/* libmcount's own would learn of the filter, and then ask nothing. */
	typeof(prctl) *libc_prctl = dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       libc_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (long loads = strtol(argv[1], NULL, 10); loads; loads--) {
		void *library = dlopen("./library.so", RTLD_NOW);

		call(library);
		dlclose(library);
	}
	void *library = dlopen("./library.so", RTLD_NOW);

	for (long calls = strtol(argv[2], NULL, 10); calls; calls--)
		call(library);
	if (forbid_questions())
		return 1;
	call(library);
	_exit(0);
}
