#include "utils/record/target/stopping.h"

#include <elf.h>
#include <errno.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/map.h"
#include "utils/base/units.h"
#include "utils/record/target/proc.h"

/* How long the others are held for a thread that the kernel will not wake, and then it alone. */
#define PATIENCE_NS (10 * NS_PER_MS)
#define LAST_PATIENCE_NS (5 * NS_PER_S)
#define NAP_US 20
#define REAPER_INTERVAL_MS 20

enum stop { STOP_NONE, STOP_SETTLED, STOP_AT_SYSCALL, STOP_OTHER, STOP_ENDED };

static bool transfer_set(enum __ptrace_request request, pid_t tid, uintptr_t note, void *bytes,
			 size_t size)
{
	struct iovec place = { bytes, size };

	return !ptrace(request, tid, note, &place) && place.iov_len == size;
}

bool thread_get_registers(pid_t tid, const struct remote_ops *ops, struct remote_registers *out)
{
	uintptr_t words[REMOTE_REGISTER_LIMIT] = { 0 };

	if (!transfer_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, words,
			  ops->register_count * sizeof(*words)))
		return false;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		out->words[i] = words[i];
	return true;
}

bool thread_set_registers(pid_t tid, const struct remote_ops *ops,
			  const struct remote_registers *registers)
{
	uintptr_t words[REMOTE_REGISTER_LIMIT];

	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = (uintptr_t)registers->words[i];
	return transfer_set(PTRACE_SETREGSET, tid, NT_PRSTATUS, words,
			    ops->register_count * sizeof(*words));
}

void thread_set_vectors(pid_t tid, const struct remote_context *context)
{
	for (size_t i = 0; i < COUNT_OF(context->vectors); i++) {
		const struct register_set *set = &context->vectors[i];

		if (set->note)
			transfer_set(PTRACE_SETREGSET, tid, set->note, set->bytes.items,
				     set->bytes.count);
	}
}

/* Its process cannot end, or exec, before that. A process is left for its parent to reap. */
static void reap(pid_t tid)
{
	if (proc_status(tid, "Tgid") != tid || proc_status(tid, "PPid") != getpid())
		waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | __WALL);
}

/* Sets `signal` if the thread is about to take one. */
static enum stop peek(pid_t tid, long *signal)
{
	siginfo_t info = { 0 };

	*signal = 0;
	if (waitid(P_PID, (id_t)tid, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL))
		return STOP_ENDED;
	if (!info.si_pid)
		return STOP_NONE;
	if (info.si_code != CLD_TRAPPED) {
		reap(tid);
		return STOP_ENDED;
	}
	if (info.si_status >> 8 == PTRACE_EVENT_STOP)
		return STOP_SETTLED;
	if (info.si_status == (SIGTRAP | 0x80))
		return STOP_AT_SYSCALL;
	*signal = info.si_status >> 8 ? 0 : info.si_status;
	return STOP_OTHER;
}

/* A main thread's end is not reported while other threads live, so this cannot just block. */
static enum stop await_stop(pid_t tid, uint64_t patience_ns, long *signal)
{
	uint64_t start_ns = monotonic_ns(), next_look_ns = start_ns + NS_PER_MS;
	enum stop stop;

	while (!(stop = peek(tid, signal))) {
		uint64_t now_ns = monotonic_ns();

		if (now_ns >= next_look_ns) {
			char state = proc_state(tid);

			if (state == 'Z' || !state)
				return peek(tid, signal), STOP_ENDED;
			if (state == 'D' && now_ns - start_ns > patience_ns)
				break;
			next_look_ns = now_ns + NS_PER_MS;
		}
		usleep(NAP_US);
	}
	return stop;
}

/* Any stop uses up an interruption. A signal that comes first is delivered, but its handler waits.
 */
static enum stop await_settling(pid_t tid, uint64_t patience_ns)
{
	long signal;
	enum stop stop;

	while ((stop = await_stop(tid, patience_ns, &signal)) == STOP_OTHER ||
	       stop == STOP_AT_SYSCALL) {
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
		ptrace(PTRACE_CONT, tid, NULL, signal);
	}
	return stop;
}

bool thread_settle(pid_t tid, bool is_stopped)
{
	if (!is_stopped)
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return await_settling(tid, UINT64_MAX) == STOP_SETTLED;
}

bool thread_run_to_syscall(pid_t tid)
{
	long signal = 0;
	enum stop stop;

	do {
		ptrace(PTRACE_SYSCALL, tid, NULL, signal);
		stop = await_stop(tid, UINT64_MAX, &signal);
	} while (stop == STOP_OTHER || stop == STOP_SETTLED);
	return stop == STOP_AT_SYSCALL;
}

bool thread_enter_syscall(pid_t tid)
{
	long signal;

	return !ptrace(PTRACE_SYSCALL, tid, NULL, NULL) &&
	       await_stop(tid, UINT64_MAX, &signal) == STOP_AT_SYSCALL;
}

bool thread_keep_running(pid_t tid)
{
	long signal;
	enum stop stop = peek(tid, &signal);

	if (stop != STOP_NONE && stop != STOP_ENDED)
		ptrace(PTRACE_CONT, tid, NULL, signal);
	return stop != STOP_ENDED;
}

void release_thread(pid_t tid)
{
	long signal;

	/* Only one that is being killed has left its stop. */
	if (ptrace(PTRACE_DETACH, tid, NULL, NULL))
		await_stop(tid, UINT64_MAX, &signal);
}

struct stopper {
	pid_t pid;
	const struct holder *holder;
	struct map seen; /* ids */
	u32_vec awaited;
	u32_vec stopped;
	int end_of_reaping; /* an eventfd */
};

/*
 * An exec waits for the process's other threads to be reaped, and holds a lock meanwhile for which
 * PTRACE_SEIZE waits. So the reaping needs a thread of its own.
 */
static void *reap_meanwhile(void *argument)
{
	const struct stopper *stopper = argument;
	struct pollfd end = { .fd = stopper->end_of_reaping, .events = POLLIN };
	long signal;

	while (poll(&end, 1, REAPER_INTERVAL_MS) <= 0) {
		AUTO_VEC u32_vec tids = { 0 };

		proc_threads(stopper->pid, &tids);
		VEC_FOR_EACH (tid, &tids)
			peek((pid_t)*tid, &signal);
	}
	return NULL;
}

static struct error *seize_new_threads(struct stopper *stopper, pid_t pid)
{
	AUTO_VEC u32_vec tids = { 0 };

	proc_threads(pid, &tids);
	VEC_FOR_EACH (tid, &tids) {
		if ((*map_at(&stopper->seen, *tid))++)
			continue;
		if (!ptrace(PTRACE_SEIZE, *tid, NULL, PTRACE_O_TRACESYSGOOD)) {
			ptrace(PTRACE_INTERRUPT, *tid, NULL, NULL);
			VEC_PUSH(&stopper->awaited, *tid);
			continue;
		}
		int cause = errno;
		char state = proc_state((pid_t)*tid);

		if (cause != ESRCH && state && state != 'Z' && state != 'X')
			return errno = cause, error_errno("cannot use ptrace on it");
	}
	return NULL;
}

static enum stop take_hold(struct stopper *stopper, pid_t tid, uint64_t patience_ns)
{
	enum stop stop = await_settling(tid, patience_ns);

	if (stop == STOP_SETTLED && stopper->holder->take(stopper->holder->context, tid))
		VEC_PUSH(&stopper->stopped, (uint32_t)tid);
	return stop;
}

/* Leaves the stragglers among the awaited, and says whether there are none. */
static bool await_threads(struct stopper *stopper)
{
	size_t left = 0;

	VEC_FOR_EACH (tid, &stopper->awaited) {
		if (take_hold(stopper, (pid_t)*tid, left ? 0 : PATIENCE_NS) == STOP_NONE)
			stopper->awaited.items[left++] = *tid;
	}
	stopper->awaited.count = left;
	return !left;
}

/* A thread that is not stopped yet may start another. */
static struct error *stop_process(struct stopper *stopper, pid_t pid)
{
	for (size_t known = SIZE_MAX; known != stopper->seen.count;) {
		known = stopper->seen.count;
		struct error *error = seize_new_threads(stopper, pid);

		if (!await_threads(stopper) && !error)
			return error_with_code(EAGAIN, error_new("its thread %u does not stop",
								 stopper->awaited.items[0]));
		TRY(error);
	}
	return NULL;
}

/* Those of vfork() are gone by now, since their parents would not have stopped. */
static struct error *stop_sharing_children(struct stopper *stopper, pid_t tid)
{
	AUTO_FREE char *name = format_string("task/%d/children", tid);
	AUTO_VEC byte_vec text = { 0 };
	char *rest = proc_read(tid, name, &text) ? (char *)text.items : "";

	for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10));) {
		if (!syscall(SYS_kcmp, tid, child, KCMP_VM, 0, 0))
			TRY(stop_process(stopper, child));
	}
	return NULL;
}

static struct error *stop_all(struct stopper *stopper)
{
	TRY(stop_process(stopper, stopper->pid));
	for (size_t i = 0; i < stopper->stopped.count; i++)
		TRY(stop_sharing_children(stopper, (pid_t)stopper->stopped.items[i]));
	return stopper->stopped.count ? NULL : error_with_code(ESRCH, error_new("it has ended"));
}

static void release_stopped(struct stopper *stopper)
{
	stopper->holder->let_go(stopper->holder->context);
}

/* A thread can be let go only once it has stopped. */
static void give_up(struct stopper *stopper, struct error *error)
{
	uint64_t end_ns = monotonic_ns() + LAST_PATIENCE_NS;

	for (release_stopped(stopper); stopper->awaited.count; release_stopped(stopper)) {
		if (monotonic_ns() > end_ns) {
			error->code = ETIMEDOUT;
			return;
		}
		await_threads(stopper);
	}
}

struct error *stop_threads(pid_t pid, const struct holder *holder)
{
	struct stopper stopper = { pid, holder, .end_of_reaping = eventfd(0, EFD_CLOEXEC) };
	pthread_t reaper;

	if (stopper.end_of_reaping < 0)
		return error_hint(error_errno("cannot stop it"), "raise 'ulimit -n'");
	if ((errno = pthread_create(&reaper, NULL, reap_meanwhile, &stopper))) {
		close(stopper.end_of_reaping);
		return error_hint(error_errno("cannot start a thread"), "raise 'ulimit -u'");
	}
	struct error *error = stop_all(&stopper);

	if (error)
		give_up(&stopper, error);
	eventfd_write(stopper.end_of_reaping, 1);
	pthread_join(reaper, NULL);
	close(stopper.end_of_reaping);
	map_free(&stopper.seen);
	VEC_FREE(&stopper.awaited);
	VEC_FREE(&stopper.stopped);
	return error;
}
