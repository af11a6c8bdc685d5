#include "utils/record/target/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include TRACER_MACHINE_HEADER
#include "utils/base/units.h"
#include "utils/protocol/gate.h"
#include "utils/record/target/proc.h"
#include "utils/record/target/stopping.h"
#include "utils/record/target/transfers.h"

/* What is borrowed of the vDSO:  | the stub | the first thread's resume frame | a text | */
#define STUB_ROOM 256
#define TEXT_ROOM 64
#define BORROWED_SIZE (STUB_ROOM + TRACEE_FRAME_SIZE + TEXT_ROOM)

#define CALL_PATIENCE_NS (500 * NS_PER_MS)
#define CALL_NAP_US 50

bool tracee_read(const struct tracee *tracee, uint64_t address, void *to, size_t size)
{
	return pread(tracee->memory, to, size, (off_t)address) == (ssize_t)size;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *from, size_t size)
{
	return pwrite(tracee->memory, from, size, (off_t)address) == (ssize_t)size;
}

static bool read_thread(const struct remote_ops *ops, struct tracee_thread *thread)
{
	if (!thread_get_registers(thread->tid, ops, &thread->as_stopped))
		return false;
	thread->registers = thread->as_stopped;
	thread->rewound = ops->rewind(&thread->registers);
	thread->frame = 0;
	return true;
}

/* After its one segment, the vDSO's file has section headers and then padding to a page. */
static uint64_t find_room_for_stub(const struct tracee *tracee)
{
	uint64_t start = proc_auxiliary_value(tracee->threads.items[0].tid, AT_SYSINFO_EHDR);
	ElfW(Ehdr) header;

	if (!start || !tracee_read(tracee, start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    (size_t)header.e_shnum * header.e_shentsize < BORROWED_SIZE + sizeof(uint64_t))
		return 0;
	return ALIGN_UP(start + header.e_shoff, sizeof(uint64_t));
}

static struct error *busy(void)
{
	errno = EAGAIN;
	return error_errno("cannot take hold of it");
}

static struct error *examine(struct tracee *tracee)
{
	tracee->memory = proc_open(tracee->threads.items[0].tid, "mem", O_RDWR);
	if (tracee->memory < 0)
		return error_errno("cannot open its memory");
	tracee->stub = find_room_for_stub(tracee);
	VEC_FOR_EACH (thread, &tracee->threads) {
		/* It may be on its way home from a tracer that died. */
		if (!read_thread(tracee->ops, thread) ||
		    thread->registers.words[tracee->ops->pc] - tracee->stub < STUB_ROOM)
			return busy();
	}
	return tracee->stub ? NULL : error_new("it has no vDSO; boot without vdso=0");
}

static struct error *take_over(const u32_vec *tids, const struct remote_ops *ops,
			       struct tracee **out)
{
	AUTO(tracee_release) struct tracee *tracee = NEW(struct tracee);

	tracee->ops = ops;
	VEC_FOR_EACH (tid, tids)
		VEC_PUSH(&tracee->threads, { .tid = (pid_t)*tid });
	TRY(examine(tracee));
	*out = TAKE(tracee);
	return NULL;
}

struct error *tracee_stop(pid_t pid, const struct remote_ops *ops, struct tracee **out)
{
	AUTO_VEC u32_vec tids = { 0 };

	TRY(stop_threads(pid, ops, &tids));
	return take_over(&tids, ops, out);
}

struct error *tracee_adopt(pid_t pid, const struct remote_ops *ops, struct tracee **out)
{
	if (!thread_settle(pid, true))
		return errno = ESRCH, error_errno("cannot take hold of it");
	return take_over(&(u32_vec){ &(uint32_t){ (uint32_t)pid }, 1, 1 }, ops, out);
}

static bool place_stub(struct tracee *tracee)
{
	if (tracee->covered.count)
		return true;
	VEC_RESIZE(&tracee->covered, BORROWED_SIZE);
	if (tracee_read(tracee, tracee->stub, tracee->covered.items, BORROWED_SIZE) &&
	    tracee_write(tracee, tracee->stub, tracee->ops->stub, tracee->ops->stub_size))
		return true;
	tracee->covered.count = 0;
	return false;
}

/* The kernel would abort the sequence on the way back, but not once the thread has run elsewhere.
 */
static void abort_restartable_sequence(const struct tracee *tracee, struct tracee_thread *thread)
{
	struct __ptrace_rseq_configuration area = { 0 };
	uint64_t *pc = &thread->registers.words[tracee->ops->pc], address = 0;
	struct rseq_cs sequence;

	ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof(area), &area);
	if (area.rseq_abi_pointer &&
	    tracee_read(tracee, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &address,
			sizeof(address)) &&
	    address && tracee_read(tracee, address, &sequence, sizeof(sequence)) &&
	    *pc - sequence.start_ip < sequence.post_commit_offset)
		*pc = sequence.abort_ip;
}

/* Each step leaves the thread fit to be let go. */
static bool borrow(struct tracee *tracee, struct tracee_thread *thread, uint64_t frame,
		   uint64_t gate)
{
	const struct remote_ops *ops = tracee->ops;
	uint64_t words[TRACEE_FRAME_SIZE / sizeof(uint64_t)], all = UINT64_MAX;

	if (!thread->frame) {
		abort_restartable_sequence(tracee, thread);
		if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(all), &thread->signal_mask))
			return false;
	}
	struct remote_registers aimed = thread->registers;

	memcpy(words, thread->registers.words, sizeof(thread->registers));
	words[ops->frame_registers] = thread->signal_mask;
	ops->aim_at_gate(&aimed, tracee->stub, frame, gate);
	if (!place_stub(tracee) || !tracee_write(tracee, frame, words, sizeof(words)) ||
	    !thread_set_registers(thread->tid, ops, &aimed))
		return false;
	thread->frame = frame;
	return !ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(all), &all);
}

/* NULL if it cannot be had. */
static struct tracee_thread *borrow_first(struct tracee *tracee)
{
	struct tracee_thread *thread = tracee->threads.items;

	return !tracee->has_escaped && (thread->frame ||
					borrow(tracee, thread, tracee->stub + STUB_ROOM, 0)) ?
		       thread :
		       NULL;
}

int64_t tracee_syscall(struct tracee *tracee, const uint64_t words[7])
{
	const struct tracee_thread *thread = borrow_first(tracee);
	const struct remote_ops *ops = tracee->ops;

	if (!thread)
		return -ESRCH;
	struct remote_registers registers = thread->registers;

	ops->aim_at_syscall(&registers, tracee->stub, thread->frame, words);
	if (!thread_set_registers(thread->tid, ops, &registers))
		return -ESRCH;
	/* To its entry, and to its exit. */
	for (int i = 0; i < 2; i++) {
		if (!thread_run_to_syscall(thread->tid))
			return -ESRCH;
	}
	return thread_get_registers(thread->tid, ops, &registers) ?
		       (int64_t)registers.words[ops->result] :
		       -ESRCH;
}

int64_t tracee_map(struct tracee *tracee, uint64_t address, uint64_t size, unsigned protection,
		   unsigned flags, int64_t descriptor, uint64_t offset)
{
	return tracee_syscall(tracee, (const uint64_t[]){ MACHINE_SYS_MMAP, address, size,
							  protection, flags, (uint64_t)descriptor,
							  offset / MACHINE_MMAP_OFFSET_UNIT });
}

uint64_t tracee_lend_text(struct tracee *tracee, const char *text)
{
	uint64_t address = tracee->stub + BORROWED_SIZE - TEXT_ROOM;

	return strlen(text) < TEXT_ROOM && place_stub(tracee) &&
			       tracee_write(tracee, address, text, strlen(text) + 1) ?
		       address :
		       0;
}

bool tracee_finish_transfers(struct tracee *tracee, uint64_t code)
{
	const struct remote_ops *ops = tracee->ops;
	bool is_clear = true;

	VEC_FOR_EACH (thread, &tracee->threads) {
		struct remote_registers registers = thread->as_stopped;
		struct remote_syscall call = ops->last_syscall(&registers);
		uint64_t data_end = registers.words[ops->sp] - ops->transfer_depth;
		AUTO_VEC byte_vec frame = { 0 };
		bool is_short = transfer_take_rest(thread->tid, &call, data_end, &frame);

		if (is_short)
			ops->finish_transfer(&registers, code, &call, &frame);
		if (is_short &&
		    tracee_write(tracee, registers.words[ops->sp], frame.items, frame.count) &&
		    (thread->frame || thread_set_registers(thread->tid, ops, &registers))) {
			thread->registers = thread->as_stopped = registers;
			thread->rewound = ops->rewind(&thread->registers);
		}
		uint64_t offset = thread->registers.words[ops->pc] - code;

		is_clear &= !offset || offset >= ops->transfer_code_size;
	}
	return is_clear;
}

bool tracee_park(struct tracee *tracee, uint64_t frames, uint64_t gate, u64_vec *places)
{
	if (!tracee_write(tracee, gate, &(uint32_t){ GATE_UNDECIDED }, sizeof(uint32_t)))
		return false;
	VEC_FOR_EACH (thread, &tracee->threads) {
		if (!borrow(tracee, thread, frames, gate))
			return false;
		VEC_PUSH(places, frames + tracee->ops->pc * sizeof(uint64_t));
		frames += TRACEE_FRAME_SIZE;
	}
	return true;
}

static void read_place(const struct tracee *tracee, struct tracee_thread *thread)
{
	const struct remote_ops *ops = tracee->ops;
	struct remote_registers saved;

	if (thread->frame && tracee_read(tracee, thread->frame, &saved, sizeof(saved)))
		thread->registers.words[ops->pc] = saved.words[ops->pc];
}

/* If this process was held up for long, the thread has gone home and is simply stopped anew. */
static bool take_back(struct tracee *tracee, struct tracee_thread *thread, uint64_t stack)
{
	struct remote_registers now;

	if (!thread_settle(thread->tid, false) ||
	    !thread_get_registers(thread->tid, tracee->ops, &now))
		return false;
	VEC_FOR_EACH (each, &tracee->threads)
		read_place(tracee, each);
	if (now.words[tracee->ops->sp] == stack)
		return true;
	tracee->has_escaped = true;
	if (tracee->ops->hide_interruption(&now))
		thread_set_registers(thread->tid, tracee->ops, &now);
	return read_thread(tracee->ops, thread);
}

/* Stopping at each of the function's system calls would take longer than the function. */
bool tracee_call(struct tracee *tracee, uint64_t function, uint64_t stack_end, int64_t *result)
{
	struct tracee_thread *thread = borrow_first(tracee);
	struct remote_call call = { .patience = { 0, CALL_PATIENCE_NS } };
	uint64_t stack = ALIGN_DOWN(stack_end - sizeof(call), 16);

	if (!thread)
		return false;
	struct remote_registers registers = thread->registers;

	tracee->ops->aim_at_call(&registers, tracee->stub, thread->frame, function, stack);
	if (!tracee_write(tracee, stack, &call, sizeof(call)) ||
	    !thread_set_registers(thread->tid, tracee->ops, &registers) ||
	    ptrace(PTRACE_CONT, thread->tid, NULL, NULL))
		return false;
	while (thread_keep_running(thread->tid) &&
	       tracee_read(tracee, stack, &call, sizeof(call)) && !call.is_done)
		usleep(CALL_NAP_US);
	if (!take_back(tracee, thread, stack) || !tracee_read(tracee, stack, &call, sizeof(call)))
		return false;
	*result = (int64_t)call.result;
	return call.is_done;
}

/* The kernel restarts a system call itself, and so knows to fail it if a handler runs first. */
static void give_back(const struct tracee *tracee, const struct tracee_thread *thread)
{
	const struct remote_ops *ops = tracee->ops;
	struct remote_registers registers = thread->as_stopped;

	registers.words[ops->pc] = thread->registers.words[ops->pc] + thread->rewound;
	registers.words[ops->sp] = thread->registers.words[ops->sp];
	if (thread->frame) {
		struct remote_registers homeward = thread->registers;

		if (!thread_settle(thread->tid, true))
			return;
		/* Its signals must not find it on a borrowed stack. */
		ops->aim_at_gate(&homeward, tracee->stub, thread->frame, 0);
		thread_set_registers(thread->tid, ops, &homeward);
		ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(uint64_t), &thread->signal_mask);
	}
	if (thread->frame || memcmp(&registers, &thread->as_stopped, sizeof(registers)) != 0)
		thread_set_registers(thread->tid, ops, &registers);
}

void tracee_release(struct tracee *tracee)
{
	VEC_FOR_EACH (thread, &tracee->threads)
		give_back(tracee, thread);
	if (tracee->covered.count && !tracee->has_escaped)
		tracee_write(tracee, tracee->stub, tracee->covered.items, tracee->covered.count);
	/* The main thread is last, since its end is reported only after those of the others. */
	while (tracee->threads.count)
		release_thread(VEC_POP(&tracee->threads).tid);
	if (tracee->memory >= 0)
		close(tracee->memory);
	VEC_FREE(&tracee->threads);
	VEC_FREE(&tracee->covered);
	free(tracee);
}
