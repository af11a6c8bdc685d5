/*
 * A tracee belongs to one thread, and is let go when that ends. So each watch is a thread, which
 * waits for nothing else. It only peeks at stops, for the reason that stopping.h gives.
 */
#include "utils/record/target/exec_watch.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/static_loading.h"
#include "utils/base/text.h"
#include "utils/base/threads.h"
#include "utils/protocol/session.h"
#include "utils/record/target/admission.h"
#include "utils/record/target/static_loader.h"

/* A signal handler may jump out of the wrapper, and so never say that its exec is off. */
#define STOP_LIMIT 100000
#define SYSCALL_STOP (SIGTRAP | 0x80)

struct exec_watch {
	const struct exec_watches *watches;
	pthread_t thread;
	pid_t tid;
	bool is_spawn;
	char *name;
	sem_t has_tried;
	int failure; /* an errno of seizing */
};

static struct error *named(const char *name, struct error *error)
{
	if (name)
		return error_wrap(error, "%s is not traced", name);
	error_free(error);
	return NULL;
}

static void report(const struct exec_watch *watch, struct error *cause)
{
	struct error *error = named(watch->name, cause);

	if (error)
		watch->watches->on_failure(watch->watches->context, error);
}

static void load(const struct exec_watch *watch, pid_t pid)
{
	const struct exec_watches *watches = watch->watches;
	AUTO(tracee_release) struct tracee *tracee = NULL;

	report(watch,
	       tracee_adopt(pid, arch_of_host()->static_loading->remote, &tracee) ?:
		       static_load(tracee, watches->library_path, watches->symbol_directory));
}

/* False once the tracee has ended. An exec by any thread gives that thread the id of the first. */
static bool await_stop(siginfo_t *stop)
{
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	int failure = waitid(P_ALL, 0, stop, WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD);

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	return !failure && stop->si_code == CLD_TRAPPED;
}

static bool calls_off(pid_t tid)
{
	struct __ptrace_syscall_info call = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
	return call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_gettid &&
	       call.entry.args[0] == EXEC_IS_OFF;
}

static void follow(const struct exec_watch *watch)
{
	siginfo_t stop;

	for (int i = 0; i < STOP_LIMIT; i++) {
		if (!await_stop(&stop))
			return;
		int event = stop.si_status >> 8, signal = stop.si_status & 0xff;

		if (event == PTRACE_EVENT_EXEC) {
			/* Where the id has changed, ptrace refuses until this has been waited for.
			 */
			waitpid(stop.si_pid, NULL, __WALL | WNOHANG);
			ptrace(PTRACE_INTERRUPT, stop.si_pid, NULL, NULL);
			ptrace(PTRACE_CONT, stop.si_pid, NULL, NULL);
			load(watch, stop.si_pid);
			return;
		}
		if (signal == SYSCALL_STOP && calls_off(stop.si_pid)) {
			ptrace(PTRACE_DETACH, stop.si_pid, NULL, NULL);
			return;
		}
		if (event == PTRACE_EVENT_VFORK)
			ptrace(PTRACE_DETACH, stop.si_pid, NULL, NULL); /* the child is held now */
		else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
			ptrace(PTRACE_LISTEN, stop.si_pid, NULL, NULL); /* job control's */
		else
			ptrace(PTRACE_SYSCALL, stop.si_pid, NULL,
			       (long)(event || signal == SYSCALL_STOP ? 0 : signal));
	}
	report(watch, error_new("the exec that was to start it never came"));
}

static void *run(void *argument)
{
	struct exec_watch *watch = argument;
	long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
		       (watch->is_spawn ? PTRACE_O_TRACEVFORK : 0);

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	if (ptrace(PTRACE_SEIZE, watch->tid, NULL, options) ||
	    ptrace(PTRACE_INTERRUPT, watch->tid, NULL, NULL))
		watch->failure = errno;
	sem_post(&watch->has_tried);
	if (!watch->failure)
		follow(watch);
	return NULL;
}

static void watch_free(struct exec_watch *watch)
{
	sem_destroy(&watch->has_tried);
	free(watch->name);
	free(watch);
}

static void forget_ended(struct exec_watches *watches)
{
	size_t kept = 0;

	VEC_FOR_EACH (watch, &watches->running) {
		if (pthread_tryjoin_np((*watch)->thread, NULL))
			watches->running.items[kept++] = *watch;
		else
			watch_free(*watch);
	}
	watches->running.count = kept;
}

static struct error *explain_refusal(int failure)
{
	long scope = admission_ptrace_scope();

	if (scope >= 3 || (scope == 2 && geteuid()))
		return error_new("it is statically linked, so tracer needs ptrace, which Yama "
				 "forbids since kernel.yama.ptrace_scope is %ld; %s",
				 scope,
				 scope == 2 ? "run tracer as root" : "link it without -static");
	errno = failure;
	return error_hint(error_errno("it is statically linked, so tracer needs ptrace"),
			  "leave out any debugger or strace, and see that "
			  "kernel.yama.ptrace_scope or seccomp allows it");
}

static struct error *start(struct exec_watches *watches, struct exec_watch *watch)
{
	if (!thread_start_unsignalled(&watch->thread, run, watch)) {
		struct error *error = error_errno("cannot start a thread");

		watch_free(watch);
		return error;
	}
	VEC_PUSH(&watches->running, watch);
	while (sem_wait(&watch->has_tried))
		;
	return watch->failure ? explain_refusal(watch->failure) : NULL;
}

struct error *exec_watch_start(struct exec_watches *watches, pid_t tid, bool is_spawn,
			       const char *name)
{
	if (text_ends_with(watches->library_path, "-locks.so"))
		return named(
			name,
			error_new(
				"it is statically linked, so --locks cannot see its locks; leave that out"));
	if (tid <= 0)
		return named(name, error_new("it is statically linked, and in another pid "
					     "namespace; run tracer inside that one"));
	struct exec_watch *watch = NEW(struct exec_watch);

	*watch = (struct exec_watch){ watches, .tid = tid, .is_spawn = is_spawn,
				      .name = name ? copy_string(name) : NULL };
	sem_init(&watch->has_tried, 0, 0);
	forget_ended(watches);
	return named(name, start(watches, watch));
}

void exec_watches_stop(struct exec_watches *watches)
{
	VEC_FOR_EACH (watch, &watches->running) {
		pthread_cancel((*watch)->thread);
		pthread_join((*watch)->thread, NULL);
		watch_free(*watch);
	}
	VEC_FREE(&watches->running);
}
