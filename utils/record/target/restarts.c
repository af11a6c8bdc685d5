#include "utils/record/target/restarts.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "utils/record/target/proc.h"
#include "utils/record/target/stopping.h"
#include "utils/record/target/transfers.h"

#define SMALLEST_PAGE 4096
/* The most that a signal's frame takes where the kernel does not say, and what aligning adds. */
#define FRAME_ALLOWANCE 5120

struct stopped {
	pid_t tid;
	const struct remote_ops *ops;
	struct remote_registers registers;
};

static bool load(struct stopped *thread)
{
	return thread_get_registers(thread->tid, thread->ops, &thread->registers);
}

static bool store(const struct stopped *thread)
{
	return thread_set_registers(thread->tid, thread->ops, &thread->registers);
}

static size_t syscall_size(const struct stopped *thread)
{
	return thread->ops->rewinding->instruction(&thread->registers, &(uint32_t){ 0 });
}

/* `back` is how far before the pc to look. */
static bool has_syscall(const struct stopped *thread, size_t back)
{
	uint32_t wanted, found = 0;
	size_t size = thread->ops->rewinding->instruction(&thread->registers, &wanted);

	proc_read_memory(thread->tid, thread->registers.words[thread->ops->pc] - back, &found,
			 size);
	return found == wanted;
}

/* The first register holds the first argument, and then the result. */
static struct remote_syscall call_in(const struct stopped *thread)
{
	const uint64_t *words = thread->registers.words;

	return (struct remote_syscall){ (long)words[thread->ops->rewinding->number],
					{ words[0], words[1], words[2], words[3] },
					(long)words[0] };
}

/* After EINTR, only close() has had an effect. */
static bool is_interrupted(const struct remote_syscall *call)
{
	return call->result == -EINTR && call->number != SYS_close;
}

static bool is_cut_short(pid_t tid, const struct sleeper *sleeper, struct remote_syscall call)
{
	AUTO_VEC byte_vec data = { 0 };

	return transfer_take_rest(tid, sleeper, &call, 0, &data);
}

/* A signal's frame has the registers in the order of the register set, which ends with the pc. */
static bool has_dead_frame(const struct stopped *thread, uint64_t top)
{
	size_t depth = getauxval(AT_MINSIGSTKSZ) + FRAME_ALLOWANCE, size = 0;
	AUTO_FREE uint8_t *bytes = NEW_ARRAY(uint8_t, depth);
	uintptr_t words[REMOTE_REGISTER_LIMIT];

	for (size_t i = 0; i <= thread->ops->pc; i++)
		words[i] = (uintptr_t)thread->registers.words[i];
	for (size_t step; size < depth; size += step) {
		step = MIN((size_t)((top - size - 1) % SMALLEST_PAGE) + 1, depth - size);
		if (!proc_read_memory(thread->tid, top - size - step, bytes + depth - size - step,
				      step))
			break;
	}
	return memmem(bytes + depth - size, size, words, (thread->ops->pc + 1) * sizeof(*words));
}

/*
 * Then its result is a signal's doing, and the kernel's first argument is that of sigreturn. A
 * frame from an earlier time may match too, but shows that the program copes with this result.
 */
static bool is_back_from_handler(const struct stopped *thread, alternate_stack_finder *find)
{
	stack_t other;

	return has_dead_frame(thread, thread->registers.words[thread->ops->sp]) ||
	       (find(thread->tid, thread->ops, &other) && other.ss_size &&
		has_dead_frame(thread, (uintptr_t)other.ss_sp + other.ss_size));
}

/* False unless the stop has made a system call return early. */
static bool examine_return(struct stopped *thread, alternate_stack_finder *find,
			   struct held_call *held)
{
	struct remote_syscall call = call_in(thread);

	if ((call.result <= 0 && !is_interrupted(&call)) ||
	    !has_syscall(thread, syscall_size(thread)) ||
	    !thread->ops->rewinding->first_argument(thread->tid, &thread->registers,
						    call.arguments) ||
	    (call.result > 0 && !is_cut_short(thread->tid, &held->sleeper, call)) ||
	    is_back_from_handler(thread, find))
		return false;
	held->returned = call;
	if (call.result > 0)
		return true;
	thread->registers.words[0] = call.arguments[0];
	thread->registers.words[thread->ops->pc] -= syscall_size(thread);
	held->restart = ERESTARTNOHAND;
	return store(thread);
}

/* From the entry of the call that `before` stood at, to where the thread is settled. */
static bool run_interrupted(const struct stopped *before, struct held_call *held)
{
	const struct remote_ops *ops = before->ops;
	struct remote_syscall call = call_in(before);
	struct stopped after = *before;
	uint64_t *words = after.registers.words;

	ptrace(PTRACE_INTERRUPT, after.tid, NULL, NULL);
	if (!thread_run_to_syscall(after.tid) || !load(&after))
		return false;
	/* Not after an exec or a sigreturn. */
	if (words[ops->pc] == before->registers.words[ops->pc] + syscall_size(before) &&
	    words[ops->sp] == before->registers.words[ops->sp]) {
		call.result = (long)words[0];
		if (is_interrupted(&call))
			call.result = -ERESTARTNOHAND;
		words[0] = (uint64_t)call.result;
		words[ops->rewinding->number] = (uint64_t)call.number;
		store(&after);
		if (call.result > 0)
			held->returned = call;
		else if (call.result == -ERESTARTSYS || call.result == -ERESTARTNOHAND ||
			 call.result == -ERESTART_RESTARTBLOCK)
			held->restart = (int)-call.result;
	}
	return thread_settle(after.tid, true);
}

bool restarts_examine(pid_t tid, const struct remote_ops *ops, bool will_run,
		      alternate_stack_finder *find, struct held_call *held)
{
	struct stopped thread = { .tid = tid, .ops = ops };

	*held = (struct held_call){ held->sleeper, .returned.number = -1 };
	while (load(&thread)) {
		if (examine_return(&thread, find, held) || !will_run || !has_syscall(&thread, 0))
			return true;
		if (thread_enter_syscall(tid))
			return run_interrupted(&thread, held);
		if (!thread_settle(tid, true))
			return false;
	}
	return false;
}

static uint64_t signals_in(const byte_vec *status, const char *label)
{
	const char *line = strstr((const char *)status->items, label);

	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

static bool is_due_for_handler(pid_t tid)
{
	AUTO_VEC byte_vec status = { 0 };

	return proc_read(tid, "status", &status) &&
	       ((signals_in(&status, "\nSigPnd:") | signals_in(&status, "\nShdPnd:")) &
		signals_in(&status, "\nSigCgt:") & ~signals_in(&status, "\nSigBlk:"));
}

/* Otherwise it starts its call afresh, which differs only for a signal and for a sleep. */
void restarts_resume(pid_t tid, const struct remote_ops *ops, const struct held_call *held)
{
	struct stopped thread = { .tid = tid, .ops = ops }, aimed;
	bool has_signal = held->restart && is_due_for_handler(tid);
	bool goes_on = held->restart == ERESTART_RESTARTBLOCK;
	uint64_t mask, all = UINT64_MAX;

	if (!(has_signal || goes_on) || !load(&thread) || !has_syscall(&thread, 0) ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask))
		return;
	aimed = thread;
	if (goes_on)
		aimed.registers.words[ops->rewinding->number] = SYS_restart_syscall;
	store(&aimed);
	/* The signal has to find it inside the call. */
	if (has_signal)
		ptrace(PTRACE_SETSIGMASK, tid, sizeof(all), &all);
	bool has_entered = thread_enter_syscall(tid);

	if (has_signal)
		ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
	if (has_entered) {
		run_interrupted(&thread, &(struct held_call){ 0 });
	} else {
		store(&thread);
		thread_settle(tid, true);
	}
}
