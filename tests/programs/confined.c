/* confined HOW ALLOWED: installs a seccomp filter that kills, and then calls leaf() many times. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(action)
#define FILTER(...) \
	{ \
		sizeof((struct sock_filter[]){ __VA_ARGS__ }) / sizeof(struct sock_filter), \
			(struct sock_filter[]) \
		{ \
			__VA_ARGS__ \
		} \
	}
#define FEW LOAD_NUMBER, ON(write, ALLOW), ON(exit_group, ALLOW), ON(exit, ALLOW)

static const struct {
	const char *name;
	struct sock_fprog filter;
} filters[] = {
	{ "few", FILTER(FEW, RETURN(KILL_PROCESS)) },
	{ "masks", FILTER(FEW, ON(rt_sigprocmask, ALLOW), RETURN(KILL_PROCESS)) },
	{ "most", FILTER(LOAD_NUMBER, ON(flock, KILL_PROCESS), ON(madvise, TRAP),
			 ON(mremap, KILL_PROCESS), ON(socket, KILL_PROCESS), RETURN(ALLOW)) },
	{ "no masks", FILTER(LOAD_NUMBER, ON(rt_sigprocmask, KILL_PROCESS), RETURN(ALLOW)) },
};

static atomic_bool thread_has_begun, thread_is_done;

__attribute__((noipa)) static void leaf(void)
{
	__asm__ volatile("");
}

static void work(void)
{
	for (int i = 0; i < 200000; i++)
		leaf();
}

/* It never ends, which would take system calls. */
static void *work_beside(void *unused)
{
	thread_has_begun = 1;
	work();
	for (thread_is_done = 1;;)
		;
	return unused;
}

static long confine(const char *how, const struct sock_fprog *filter)
{
	pthread_t thread;

	if (!strcmp(how, "strict"))
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	if (!strcmp(how, "failing"))
		return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1U << 30, filter) != -1;
	if (!strcmp(how, "syscall"))
		return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter);
	if (strcmp(how, "threads") != 0)
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter);
	for (pthread_create(&thread, NULL, work_beside, NULL); !thread_has_begun;)
		;
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter);
}

int main(int argc, char **argv)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (size_t i = 0; argc > 2 && i < sizeof(filters) / sizeof(*filters); i++) {
		if (!strcmp(argv[2], filters[i].name) && confine(argv[1], &filters[i].filter))
			return 1;
	}
	if (argc > 2 && !strcmp(argv[1], "exec"))
		execl(argv[0], argv[0], NULL);
	work();
	while (thread_has_begun && !thread_is_done)
		;
	int status = write(STDOUT_FILENO, "done\n", 5) != 5;

	/* Strict mode allows only the first. */
	syscall(thread_has_begun ? SYS_exit_group : SYS_exit, status);
}
