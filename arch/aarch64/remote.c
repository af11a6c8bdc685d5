/*
 * No jump restores every register, so a resume frame is a signal's, for rt_sigreturn. The numbers
 * here are AArch64's own, since this file is built on every architecture.
 */
#include "arch/remote.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "arch/aarch64/code.h"
#include "utils/protocol/gate.h"

/* struct user_pt_regs */
enum { X8 = 8, X19 = 19, X20, SP = 31, PC, PSTATE, REGISTER_COUNT };

#define SVC 0xd4000001
#define BRANCH_TYPE 0xc00 /* in PSTATE: the next instruction has to be a landing pad */
#define NOTE_OF_STREAMING_SVE 0x40b
#define NOTE_OF_GUARDED_STACK 0x410

enum { AT_CALL = 0, AT_SYSCALL = 0x28, AT_GATE = 0x30, AT_RESUME = 0x4c };

_Static_assert(GATE_UNDECIDED == 0 && GATE_SHUT == 1 && GATE_OPEN == 2, "the stub has these");

/* x19 is the resume frame. It waits in ppoll(), which leaves the thread's restart block alone. */
static const uint32_t stub[] = {
	/* AT_CALL */
	0xd63f0280, /* blr x20 */
	0xd2800021, /* mov x1, #1 */
	0xa90107e0, /* stp x0, x1, [sp, #16] */
	0xd2800000, /* mov x0, #0 */
	0xd2800001, /* mov x1, #0 */
	0x910003e2, /* mov x2, sp */
	0xd2800003, /* mov x3, #0 */
	0xd2800928, /* mov x8, #SYS_ppoll */
	SVC, /* not that of AT_SYSCALL, or the kernel would restart it there */
	0x1400000a, /* b AT_RESUME */
	/* AT_SYSCALL */
	SVC, /* with the number in x8 */
	0x14000008, /* b AT_RESUME */
	/* AT_GATE */
	0x885ffe80, /* ldaxr w0, [x20] */
	0x35000080, /* cbnz w0, 1f */
	0x52800041, /* mov w1, #GATE_OPEN */
	0x8802fe81, /* stlxr w2, w1, [x20] */
	0x35ffff82, /* cbnz w2, AT_GATE */
	0x7100041f, /* 1: cmp w0, #GATE_SHUT */
	0x54ffff40, /* b.eq AT_GATE */
	/* AT_RESUME */
	0x9100027f, /* mov sp, x19 */
	0xd2801168, /* mov x8, #SYS_rt_sigreturn */
	SVC,
};

struct record_head {
	uint32_t magic, size;
};

#define FPSIMD_MAGIC 0x46508001
#define EXTRA_MAGIC 0x45585401
#define SVE_MAGIC 0x53564501
#define KEEP_ALTERNATE_STACK 3 /* no valid flags, and rt_sigreturn ignores that failure */

/* The kernel's struct rt_sigframe, up to the end of its first record. */
struct signal_frame {
	uint8_t signal_info[128];
	uint64_t flags, link, stack, stack_flags, stack_size, mask[17];
	uint64_t fault_address, registers[REGISTER_COUNT], padding;
	struct record_head head;
	uint32_t float_status[2];
	uint8_t vectors[512];
};

/* Records that outgrow the frame's room have to follow this one. */
struct extra_record {
	struct record_head head;
	uint64_t start;
	uint32_t size, reserved[3];
	struct record_head end[2];
};

/* In a register set and in a record, the registers follow a header of this size in one layout. */
struct sve_header {
	uint32_t size, size_limit;
	uint16_t length, length_limit, flags, reserved;
};

struct sve_record {
	struct record_head head;
	uint16_t length, is_streaming, reserved[2];
};

#define SVE_IS_LIVE 1

enum { PLAIN, SCALABLE };

/* A system call clears all but the low 128 bits of each, and ends streaming mode. */
static bool read_scalable(pid_t tid, unsigned note, struct register_set *set)
{
	if (!register_set_read(tid, note, sizeof(struct sve_header), set))
		return false;
	struct sve_header header = *(const struct sve_header *)set->bytes.items;

	set->note = 0;
	return (header.flags & SVE_IS_LIVE) && header.size > sizeof(header) &&
	       register_set_read(tid, note, header.size, set);
}

static bool read_vectors(pid_t tid, struct register_set *sets)
{
	if (!read_scalable(tid, NT_ARM_SVE, &sets[SCALABLE]))
		read_scalable(tid, NOTE_OF_STREAMING_SVE, &sets[SCALABLE]);
	return register_set_read(tid, NT_PRFPREG, 528, &sets[PLAIN]);
}

static void write_scalable(const struct register_set *set, uint64_t address, byte_vec *bytes)
{
	const struct sve_header *header = (const void *)set->bytes.items;
	/* Z0 to Z31, and then P0 to P15 and FFR, which have a bit for each byte. */
	uint32_t registers_size = 32 * header->length + 17 * (header->length / 8);
	uint32_t size = ALIGN_UP(sizeof(struct sve_record) + registers_size, 16);
	const struct extra_record extra = { { EXTRA_MAGIC, offsetof(struct extra_record, end) },
					    address + sizeof(extra),
					    .size = size + sizeof(extra.end) };
	const struct sve_record record = { { SVE_MAGIC, size },
					   header->length,
					   .is_streaming = set->note == NOTE_OF_STREAMING_SVE };

	VEC_APPEND(bytes, &extra, sizeof(extra));
	VEC_APPEND(bytes, &record, sizeof(record));
	VEC_APPEND(bytes, header + 1, size - sizeof(record));
}

#define END_SIZE 16 /* of the zeroes that end the records */

static void write_plain_frame(const struct remote_context *context, byte_vec *bytes)
{
	const uint8_t *plain = context->vectors[PLAIN].bytes.items;
	struct signal_frame frame = {
		.stack_flags = KEEP_ALTERNATE_STACK,
		.mask = { context->signal_mask },
		.head = { FPSIMD_MAGIC, sizeof(frame) - offsetof(struct signal_frame, head) },
	};

	memcpy(frame.registers, context->registers.words, sizeof(frame.registers));
	memcpy(frame.vectors, plain, sizeof(frame.vectors));
	memcpy(frame.float_status, plain + sizeof(frame.vectors), sizeof(frame.float_status));
	VEC_APPEND(bytes, &frame, sizeof(frame));
}

static void write_frame(const struct remote_context *context, uint64_t address, byte_vec *bytes)
{
	write_plain_frame(context, bytes);
	if (context->vectors[SCALABLE].note)
		write_scalable(&context->vectors[SCALABLE], address + sizeof(struct signal_frame),
			       bytes);
	VEC_RESIZE(bytes, bytes->count + END_SIZE);
}

static uint64_t thread_pointer(pid_t tid, const struct remote_registers *registers)
{
	uint64_t value = 0;

	(void)registers;
	ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){ &value, sizeof(value) });
	return value;
}

static bool has_shadow_stack(pid_t tid)
{
	uint64_t features = 0;

	ptrace(PTRACE_GETREGSET, tid, NOTE_OF_GUARDED_STACK,
	       &(struct iovec){ &features, sizeof(features) });
	return features;
}

static size_t syscall_instruction(const struct remote_registers *registers, uint32_t *bits)
{
	(void)registers;
	*bits = SVC;
	return A64_SIZE;
}

/*
 * No register set has it, and ptrace tells a call's arguments only at the stops of a call. It knows
 * those by their siginfo, which a tracer may set.
 */
static bool first_argument(pid_t tid, const struct remote_registers *registers, uint64_t *out)
{
	siginfo_t own,
		of_call = { .si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info call = { 0 };

	(void)registers;
	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &own) ||
	    ptrace(PTRACE_SETSIGINFO, tid, NULL, &of_call))
		return false;
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &own);
	*out = call.seccomp.args[0];
	return call.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

static const struct rewinding rewinding = { X8, syscall_instruction, first_argument };

/* guest/transfer.S looks like a signal's handler, whose frame is followed by a frame record. */
#define TRANSFER_DEPTH (sizeof(struct signal_frame) + END_SIZE + 2 * sizeof(uint64_t))
#define TRANSFER_RESTORER 0x48

static uint64_t transfer_place(uint64_t sp)
{
	return ALIGN_DOWN(sp - TRANSFER_DEPTH, 16);
}

static void finish_transfer(struct remote_context *context, uint64_t code,
			    const struct remote_syscall *rest, bool in_libc, byte_vec *bytes)
{
	uint64_t *words = context->registers.words;
	uint64_t place = transfer_place(words[SP]), data_start = place - bytes->count;

	write_plain_frame(context, bytes);
	VEC_RESIZE(bytes, bytes->count + END_SIZE);
	VEC_APPEND(bytes, &words[A64_FP], 2 * sizeof(uint64_t));
	memcpy(words, rest->arguments, sizeof(rest->arguments));
	words[X19] = place;
	words[A64_FP] = place + sizeof(struct signal_frame) + END_SIZE;
	words[X20] = code + TRANSFER_RESTORER;
	words[A64_LR] = code + A64_SIZE;
	words[SP] = remote_push(bytes, data_start, (uint8_t[16]){ 0 }, data_start % 16);
	words[PC] = in_libc ? words[PC] - A64_SIZE : code;
}

static void aim(uint64_t *words, uint64_t pc, uint64_t frame)
{
	words[PC] = pc;
	words[X19] = frame;
	words[PSTATE] &= ~(uint64_t)BRANCH_TYPE;
}

static bool is_signal_frame(const struct signal_frame *frame)
{
	return frame->head.magic == FPSIMD_MAGIC &&
	       frame->head.size == sizeof(*frame) - offsetof(struct signal_frame, head) &&
	       !frame->flags && !frame->link;
}

static void find_signal_frames(const uint8_t *stack, size_t size, uint64_t address,
			       signal_context_vec *contexts)
{
	for (size_t at = -address % 16; at + sizeof(struct signal_frame) <= size; at += 16) {
		const struct signal_frame *frame = (const void *)(stack + at);

		if (is_signal_frame(frame))
			VEC_PUSH(contexts,
				 { address + at + offsetof(struct signal_frame, registers[PC]),
				   frame->registers[SP] });
	}
}

/* A handler starts with x29 at a copy of the interrupted x29 and x30. */
static bool leave_signal(struct live_frame *live)
{
	struct signal_frame frame;

	if (pread(live->memory, &frame, sizeof(frame), (off_t)live->registers[SP]) !=
		    sizeof(frame) ||
	    !is_signal_frame(&frame) ||
	    live_frame_word(live, live->registers[A64_FP] + sizeof(uint64_t)) !=
		    frame.registers[A64_LR])
		return false;
	memcpy(live->registers, frame.registers, sizeof(live->registers));
	live->pc = frame.registers[PC];
	live->was_interrupted = true;
	return true;
}

static void leave_stub(struct live_frame *frame)
{
	frame->pc = frame->registers[A64_LR];
	frame->was_interrupted = false;
}

static uint64_t call_target(const struct elf_file *file, uint64_t end)
{
	uint32_t word = code_word_at(file, end - A64_SIZE);
	const struct a64_branch *branch = a64_branch_of(word);

	return a64_is_call(word) && branch->offset_bits ?
		       a64_branch_target(branch, word, end - A64_SIZE) :
		       0;
}

static void load_frame(const struct remote_registers *registers, struct live_frame *frame)
{
	memcpy(frame->registers, registers->words, sizeof(frame->registers));
	frame->pc = registers->words[PC];
}

const struct remote_ops aarch64_remote = {
	.register_count = REGISTER_COUNT,
	.frame_registers = offsetof(struct signal_frame, registers),
	.pc = PC,
	.sp = SP,
	.status = PSTATE,
	.fourth_argument = 3,
	.dwarf_sp = SP,
	.slot_depth = sizeof(uint64_t),
	.relative_type = R_AARCH64_RELATIVE,
	.stub = { stub, sizeof(stub), AT_CALL, AT_SYSCALL, AT_GATE, AT_RESUME, .operand = X20,
		  .syscall_words = { X8, 0, 1, 2, 3, 4, 5 }, .aim = aim },
	.thread_pointer = thread_pointer,
	.has_shadow_stack = has_shadow_stack,
	.read_vectors = read_vectors,
	.write_frame = write_frame,
	.rewinding = &rewinding,
	.transfer_place = transfer_place,
	.finish_transfer = finish_transfer,
	/* mov x5, x7; svc 0; ret */
	.cancellable_calls = { { 8, 12, "\xe5\x03\x07\xaa\x01\x00\x00\xd4\xc0\x03\x5f\xd6" } },
	.cancellable_link = { A64_LR, 0 },
	.find_signal_frames = find_signal_frames,
	.leave_signal = leave_signal,
	.leave_stub = leave_stub,
	.call_target = call_target,
	.load_frame = load_frame,
};
