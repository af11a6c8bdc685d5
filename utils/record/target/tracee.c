#include "utils/record/target/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/rseq.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include TRACER_MACHINE_HEADER
#include "utils/base/units.h"
#include "utils/protocol/gate.h"
#include "utils/record/target/proc.h"
#include "utils/record/target/stopping.h"
#include "utils/record/target/syscall_filters.h"

/* What is borrowed of the vDSO:  | the stub | a text | perhaps the first thread's resume frame | */
#define STUB_ROOM 256
#define TEXT_ROOM 64
#define FRAME_ALIGNMENT 16
/* Between a thread's stack pointer and a resume frame below it, for the results of system calls. */
#define RESULT_ROOM 64
#define LARGEST_ERRNO 4095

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

static size_t borrowed_size(const struct tracee *tracee)
{
	return STUB_ROOM + TEXT_ROOM + tracee->ops->read_only_frame_size;
}

static void adopt_registers(const struct remote_ops *ops, struct tracee_thread *thread)
{
	thread->registers = thread->as_stopped.registers;
	if (!ops->rewinding) {
		thread->call.returned = ops->last_syscall(&thread->registers);
		thread->rewound = ops->rewind(&thread->registers);
	}
}

static bool read_thread(const struct remote_ops *ops, struct tracee_thread *thread)
{
	if (!thread_get_registers(thread->tid, ops, &thread->as_stopped.registers))
		return false;
	adopt_registers(ops, thread);
	thread->thread_pointer = ops->thread_pointer(thread->tid, &thread->registers);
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
	    (size_t)header.e_shnum * header.e_shentsize < borrowed_size(tracee) + FRAME_ALIGNMENT)
		return 0;
	return ALIGN_UP(start + header.e_shoff, FRAME_ALIGNMENT);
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

static bool place_stub(struct tracee *tracee)
{
	if (tracee->covered.count)
		return true;
	VEC_RESIZE(&tracee->covered, borrowed_size(tracee));
	if (tracee_read(tracee, tracee->stub, tracee->covered.items, tracee->covered.count) &&
	    tracee_write(tracee, tracee->stub, tracee->ops->stub.code, tracee->ops->stub.size))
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

static bool read_context(const struct remote_ops *ops, struct tracee_thread *thread)
{
	return !ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(uint64_t),
		       &thread->as_stopped.signal_mask) &&
	       (!ops->read_vectors || ops->read_vectors(thread->tid, thread->as_stopped.vectors));
}

static bool make_frame(const struct tracee *tracee, struct tracee_thread *thread, uint64_t address,
		       byte_vec *frame)
{
	if (!thread->frame) {
		abort_restartable_sequence(tracee, thread);
		if (!read_context(tracee->ops, thread))
			return false;
	}
	struct remote_context context = thread->as_stopped;

	context.registers = thread->registers;
	frame->count = 0;
	tracee->ops->write_frame(&context, address, frame);
	return true;
}

/* What a borrowed thread is aimed from. A signal must not land on its resume frame. */
static struct remote_registers on_loan(const struct tracee *tracee,
				       const struct tracee_thread *thread)
{
	struct remote_registers registers = thread->registers;

	if (thread->covered.count)
		registers.words[tracee->ops->sp] = thread->frame;
	return registers;
}

static void uncover_stack(const struct tracee *tracee, struct tracee_thread *thread)
{
	if (thread->covered.count)
		tracee_write(tracee, thread->frame, thread->covered.items, thread->covered.count);
	thread->covered.count = 0;
}

/* Each step leaves the thread fit to be let go. */
static bool borrow(struct tracee *tracee, struct tracee_thread *thread,
		   struct remote_registers aimed, uint64_t address, const byte_vec *frame,
		   uint64_t gate)
{
	uint64_t all = UINT64_MAX;

	remote_aim_at_gate(tracee->ops, &aimed, tracee->stub, address, gate);
	if (!place_stub(tracee) || !tracee_write(tracee, address, frame->items, frame->count) ||
	    !thread_set_registers(thread->tid, tracee->ops, &aimed))
		return false;
	if (thread->frame)
		uncover_stack(tracee, thread);
	thread->frame = address;
	return !ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(all), &all);
}

/* A fiber's stack may be too small, but then only a tracer that dies leaves anything behind. */
static bool borrow_with_stack(struct tracee *tracee, struct tracee_thread *thread, size_t size)
{
	struct remote_registers aimed = thread->registers;
	uint64_t *sp = &aimed.words[tracee->ops->sp];
	AUTO_VEC byte_vec frame = { 0 };

	VEC_RESIZE(&thread->covered, *sp - ALIGN_DOWN(*sp - RESULT_ROOM - size, FRAME_ALIGNMENT));
	*sp -= thread->covered.count;
	if (tracee_read(tracee, *sp, thread->covered.items, thread->covered.count) &&
	    make_frame(tracee, thread, *sp, &frame) &&
	    borrow(tracee, thread, aimed, *sp, &frame, 0))
		return true;
	if (!thread->frame)
		thread->covered.count = 0;
	return false;
}

/* NULL if it cannot be had. */
static struct tracee_thread *borrow_first(struct tracee *tracee)
{
	struct tracee_thread *thread = tracee->threads.items;
	uint64_t address = tracee->stub + STUB_ROOM + TEXT_ROOM;
	AUTO_VEC byte_vec frame = { 0 };

	if (tracee->has_escaped)
		return NULL;
	if (thread->frame)
		return thread;
	if (!make_frame(tracee, thread, address, &frame))
		return NULL;
	if (tracee->ops->read_only_frame_size)
		return borrow(tracee, thread, thread->registers, address, &frame, 0) ? thread :
										       NULL;
	return borrow_with_stack(tracee, thread, frame.count) ? thread : NULL;
}

/* The kernel restarts a system call itself, and so knows to fail it if a handler runs first. */
static void give_back(const struct tracee *tracee, struct tracee_thread *thread)
{
	const struct remote_ops *ops = tracee->ops;
	struct remote_registers registers = thread->as_stopped.registers;

	registers.words[ops->pc] = thread->registers.words[ops->pc] + thread->rewound;
	registers.words[ops->sp] = thread->registers.words[ops->sp];
	registers.words[ops->status] = thread->registers.words[ops->status];
	if (thread->frame) {
		struct remote_registers homeward = on_loan(tracee, thread);

		if (!thread_settle(thread->tid, true))
			return;
		/* Its signals must not find it on a borrowed stack. */
		remote_aim_at_gate(ops, &homeward, tracee->stub, thread->frame, 0);
		thread_set_registers(thread->tid, ops, &homeward);
		if (thread == tracee->threads.items)
			thread_set_vectors(thread->tid, &thread->as_stopped);
		ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(uint64_t),
		       &thread->as_stopped.signal_mask);
	}
	if (thread->frame ||
	    memcmp(&registers, &thread->as_stopped.registers, sizeof(registers)) != 0)
		thread_set_registers(thread->tid, ops, &registers);
	uncover_stack(tracee, thread);
	thread->as_stopped.registers = registers;
	thread->frame = 0;
}

static struct tracee *tracee_new(const struct remote_ops *ops)
{
	struct tracee *tracee = NEW(struct tracee);

	tracee->ops = ops;
	tracee->memory = -1;
	return tracee;
}

static void give_all_back(struct tracee *tracee)
{
	VEC_FOR_EACH (thread, &tracee->threads) {
		give_back(tracee, thread);
		remote_context_free(&thread->as_stopped);
		VEC_FREE(&thread->covered);
	}
	if (tracee->covered.count && !tracee->has_escaped)
		tracee_write(tracee, tracee->stub, tracee->covered.items, tracee->covered.count);
}

static void tracee_free(struct tracee *tracee)
{
	if (tracee->memory >= 0)
		close(tracee->memory);
	VEC_FREE(&tracee->threads);
	VEC_FREE(&tracee->covered);
	free(tracee);
}

/* The main thread is last, since its end is reported only after those of the others. */
static void let_go(void *context)
{
	struct tracee *tracee = context;

	while (tracee->threads.count) {
		const struct tracee_thread *thread = &VEC_POP(&tracee->threads);

		restarts_resume(thread->tid, tracee->ops, &thread->call);
		release_thread(thread->tid);
	}
}

void tracee_release(struct tracee *tracee)
{
	give_all_back(tracee);
	let_go(tracee);
	tracee_free(tracee);
}

/* The other threads may still be running, so this one is a tracee by itself. */
static bool find_alternate_stack(pid_t tid, const struct remote_ops *ops, stack_t *out)
{
	struct tracee *alone = tracee_new(ops);
	struct syscall_set forbidden = { 0 };

	VEC_PUSH(&alone->threads, { .tid = tid });
	AUTO(error_free)
	struct error *error = syscall_filters_read(tid, &forbidden) ?: examine(alone);
	uint64_t place = alone->threads.items->registers.words[ops->sp] - RESULT_ROOM;
	bool is_found = !error && !syscall_set_has(&forbidden, SYS_sigaltstack) &&
			!TRACEE_SYSCALL(alone, sigaltstack, 0, place) &&
			tracee_read(alone, place, out, sizeof(*out));

	give_all_back(alone);
	tracee_free(alone);
	return is_found;
}

/* False if the thread has ended. */
static bool hide_stop(const struct tracee *tracee, struct tracee_thread *thread, bool will_run)
{
	const struct remote_ops *ops = tracee->ops;
	struct remote_registers registers;

	if (ops->rewinding)
		return restarts_examine(thread->tid, ops, will_run, find_alternate_stack,
					&thread->call);
	if (thread_get_registers(thread->tid, ops, &registers) &&
	    ops->hide_interruption(&registers))
		thread_set_registers(thread->tid, ops, &registers);
	return true;
}

static bool take(void *context, pid_t tid)
{
	struct tracee *tracee = context;
	struct tracee_thread thread = { .tid = tid };

	/* Reading them waits until the thread has left its processor. */
	if (tracee->sleepers->count && thread_get_registers(tid, tracee->ops, &thread.registers))
		thread.call.sleeper = sleepers_find(tracee->sleepers, tid);
	if (!hide_stop(tracee, &thread, !tracee->threads.count))
		return false;
	VEC_PUSH(&tracee->threads, thread);
	return true;
}

struct error *tracee_stop(pid_t pid, const struct remote_ops *ops, const sleeper_vec *sleepers,
			  struct tracee **out)
{
	AUTO(tracee_release) struct tracee *tracee = tracee_new(ops);

	tracee->sleepers = sleepers;
	TRY(stop_threads(pid, &(struct holder){ tracee, take, let_go }));
	TRY(examine(tracee));
	*out = TAKE(tracee);
	return NULL;
}

struct error *tracee_adopt(pid_t pid, const struct remote_ops *ops, struct tracee **out)
{
	if (!thread_settle(pid, true))
		return errno = ESRCH, error_errno("cannot take hold of it");
	AUTO(tracee_release) struct tracee *tracee = tracee_new(ops);

	VEC_PUSH(&tracee->threads, { .tid = pid, .call.returned.number = -1 });
	TRY(examine(tracee));
	*out = TAKE(tracee);
	return NULL;
}

int64_t tracee_syscall(struct tracee *tracee, const uint64_t words[7])
{
	const struct tracee_thread *thread = borrow_first(tracee);
	const struct remote_ops *ops = tracee->ops;

	if (!thread)
		return -ESRCH;
	struct remote_registers registers = on_loan(tracee, thread);

	remote_aim_at_syscall(ops, &registers, tracee->stub, thread->frame, words);
	if (!thread_set_registers(thread->tid, ops, &registers))
		return -ESRCH;
	/* To its entry, and to its exit. */
	for (int i = 0; i < 2; i++) {
		if (!thread_run_to_syscall(thread->tid))
			return -ESRCH;
	}
	if (!thread_get_registers(thread->tid, ops, &registers))
		return -ESRCH;
	uint64_t result = registers.words[ops->result];

	/* A 32-bit address may have its top bit set. */
	return (uintptr_t)result >= (uintptr_t)-LARGEST_ERRNO ? (intptr_t)result : (int64_t)result;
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
	uint64_t address = tracee->stub + STUB_ROOM;

	return strlen(text) < TEXT_ROOM && place_stub(tracee) &&
			       tracee_write(tracee, address, text, strlen(text) + 1) ?
		       address :
		       0;
}

bool tracee_reclaim(const struct tracee *tracee, struct tracee_thread *thread)
{
	give_back(tracee, thread);
	return read_context(tracee->ops, thread);
}

void tracee_redirect(const struct tracee *tracee, struct tracee_thread *thread,
		     const struct remote_registers *registers)
{
	const struct remote_ops *ops = tracee->ops;

	if (!thread_set_registers(thread->tid, ops, registers))
		return;
	thread->as_stopped.registers = *registers;
	thread->call = (struct held_call){ .returned.number = -1,
					   .restart = ops->rewinding ? ERESTARTNOHAND : 0 };
	adopt_registers(ops, thread);
}

static uint64_t saved_place(const struct remote_ops *ops, const struct tracee_thread *thread,
			    unsigned index)
{
	return thread->frame + ops->frame_registers + index * sizeof(uintptr_t);
}

bool tracee_park(struct tracee *tracee, uint64_t frames, size_t size, uint64_t gate,
		 u64_vec *places)
{
	uint64_t at = frames;
	AUTO_VEC byte_vec frame = { 0 };

	if (!tracee_write(tracee, gate, &(uint32_t){ GATE_UNDECIDED }, sizeof(uint32_t)))
		return false;
	VEC_FOR_EACH (thread, &tracee->threads) {
		at = ALIGN_UP(at + frame.count, FRAME_ALIGNMENT);
		if (!make_frame(tracee, thread, at, &frame))
			return false;
		if (at + frame.count > frames + size)
			return errno = ENOSPC, false;
		if (!borrow(tracee, thread, thread->registers, at, &frame, gate))
			return false;
		VEC_PUSH(places, saved_place(tracee->ops, thread, tracee->ops->pc));
	}
	return true;
}

static void read_saved(const struct tracee *tracee, struct tracee_thread *thread, unsigned index)
{
	uintptr_t saved;

	if (thread->frame &&
	    tracee_read(tracee, saved_place(tracee->ops, thread, index), &saved, sizeof(saved)))
		thread->registers.words[index] = saved;
}

/* If this process was held up for long, the thread has gone home and is simply stopped anew. */
static bool take_back(struct tracee *tracee, struct tracee_thread *thread, uint64_t stack)
{
	struct remote_registers now;

	if (!thread_settle(thread->tid, false) ||
	    !thread_get_registers(thread->tid, tracee->ops, &now))
		return false;
	VEC_FOR_EACH (each, &tracee->threads) {
		read_saved(tracee, each, tracee->ops->pc);
		read_saved(tracee, each, tracee->ops->status);
	}
	if (now.words[tracee->ops->sp] == stack)
		return true;
	tracee->has_escaped = true;
	thread->covered.count = 0;
	return hide_stop(tracee, thread, false) && read_thread(tracee->ops, thread);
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

	remote_aim_at_call(tracee->ops, &registers, tracee->stub, thread->frame, function, stack);
	if (!tracee_write(tracee, stack, &call, sizeof(call)) ||
	    !thread_set_registers(thread->tid, tracee->ops, &registers) ||
	    ptrace(PTRACE_CONT, thread->tid, NULL, NULL))
		return false;
	while (thread_keep_running(thread->tid) &&
	       tracee_read(tracee, stack, &call, sizeof(call)) && !call.is_done)
		usleep(CALL_NAP_US);
	if (!take_back(tracee, thread, stack) || !tracee_read(tracee, stack, &call, sizeof(call)))
		return false;
	*result = call.result;
	return call.is_done;
}
