/* The numbers here are x86-64's own, since this file is built on every architecture. */
#include "arch/remote.h"

#include <errno.h>
#include <unistd.h>

#include "arch/x86_64/relocate.h"
#include "utils/protocol/gate.h"

/* struct user_regs_struct */
/* clang-format off */
enum {
	R15, R14, R13, R12, RBP, RBX, R11, R10, R9, R8, RAX, RCX, RDX, RSI, RDI,
	ORIG_RAX, RIP, CS, FLAGS, RSP, SS, FS_BASE, REGISTER_COUNT = 27,
};
/* clang-format on */

#define SYSCALL_SIZE 2
#define NUMBER_OF_CLOSE 3
#define NUMBER_OF_RESTART 219
#define NO_SYSCALL UINT64_MAX
#define DIRECTION_FLAG 0x400

enum { AT_CALL = 0, AT_SYSCALL = 0x1c, AT_GATE = 0x20, AT_RESUME = 0x34 };

_Static_assert(GATE_UNDECIDED == 0 && GATE_SHUT == 1 && GATE_OPEN == 2, "the stub has these");

/* %rbx is the resume frame. It waits in ppoll(), which leaves the thread's restart block alone. */
static const char stub[] =
	/* AT_CALL */
	"\x41\xff\xd4" /* call *%r12 */
	"\x48\x89\x44\x24\x10\xc6\x44\x24\x18\x01" /* mov %rax,16(%rsp); movb $1,24(%rsp) */
	"\x31\xff\x31\xf6" /* xor %edi,%edi; xor %esi,%esi */
	"\x48\x89\xe2\x45\x31\xd2" /* mov %rsp,%rdx; xor %r10d,%r10d */
	"\xb8\x0f\x01\x00\x00" /* mov $SYS_ppoll,%eax */
	/* AT_SYSCALL */
	"\x0f\x05\xeb\x14" /* syscall; jmp AT_RESUME */
	/* AT_GATE */
	"\x31\xc0\xb9\x02\x00\x00\x00" /* xor %eax,%eax; mov $GATE_OPEN,%ecx */
	"\xf0\x41\x0f\xb1\x0c\x24\xf3\x90" /* lock cmpxchg %ecx,(%r12); pause */
	"\x83\xf8\x01\x74\xec" /* cmp $GATE_SHUT,%eax; je AT_GATE */
	/* AT_RESUME */
	"\x48\x8b\xa3\x98\x00\x00\x00" /* mov RSP(%rbx),%rsp */
	"\x48\x8d\x64\x24\x80" /* lea -128(%rsp),%rsp */
	"\xb8\x0e\x00\x00\x00" /* mov $SYS_rt_sigprocmask,%eax */
	"\xbf\x02\x00\x00\x00" /* mov $SIG_SETMASK,%edi */
	"\x48\x8d\xb3\xa0\x00\x00\x00" /* lea mask(%rbx),%rsi */
	"\x31\xd2\x41\xba\x08\x00\x00\x00\x0f\x05" /* xor %edx,%edx; mov $8,%r10d; syscall */
	"\xff\xb3\x80\x00\x00\x00\xff\xb3\x90\x00\x00\x00" /* push RIP(%rbx); push FLAGS(%rbx) */
	"\x4c\x8b\x3b\x4c\x8b\x73\x08\x4c\x8b\x6b\x10\x4c\x8b\x63\x18" /* load r15 r14 r13 r12 */
	"\x48\x8b\x6b\x20\x4c\x8b\x5b\x30\x4c\x8b\x53\x38\x4c\x8b\x4b\x40" /* rbp r11 r10 r9 */
	"\x4c\x8b\x43\x48\x48\x8b\x43\x50\x48\x8b\x4b\x58\x48\x8b\x53\x60" /* r8 rax rcx rdx */
	"\x48\x8b\x73\x68\x48\x8b\x7b\x70\x48\x8b\x5b\x28" /* rsi rdi rbx */
	"\x9d\xc2\x80\x00"; /* popf; ret $128 */

#define FRAME_SIZE ((RSP + 2) * sizeof(uint64_t))

static void write_frame(const struct remote_context *context, uint64_t address, byte_vec *frame)
{
	(void)address;
	VEC_APPEND(frame, context->registers.words, FRAME_SIZE - sizeof(context->signal_mask));
	VEC_APPEND(frame, &context->signal_mask, sizeof(context->signal_mask));
}

static uint64_t thread_pointer(pid_t tid, const struct remote_registers *registers)
{
	(void)tid;
	return registers->words[FS_BASE];
}

static int64_t syscall_error(const struct remote_registers *registers)
{
	return (int64_t)registers->words[ORIG_RAX] >= 0 ? -(int64_t)registers->words[RAX] : 0;
}

/* After EINTR, only close() has had an effect. */
static bool hide_interruption(struct remote_registers *registers)
{
	if (syscall_error(registers) != EINTR || registers->words[ORIG_RAX] == NUMBER_OF_CLOSE)
		return false;
	registers->words[RAX] = (uint64_t)-ERESTARTNOHAND;
	return true;
}

static unsigned rewind_syscall(struct remote_registers *registers)
{
	int64_t error = syscall_error(registers);
	uint64_t *words = registers->words;

	if ((error < ERESTARTSYS || error > ERESTARTNOHAND) && error != ERESTART_RESTARTBLOCK)
		return 0;
	words[RAX] = error == ERESTART_RESTARTBLOCK ? NUMBER_OF_RESTART : words[ORIG_RAX];
	words[RIP] -= SYSCALL_SIZE;
	return SYSCALL_SIZE;
}

static struct remote_syscall last_syscall(const struct remote_registers *registers)
{
	const uint64_t *words = registers->words;

	return (struct remote_syscall){ (int64_t)words[ORIG_RAX],
					{ words[RDI], words[RSI], words[RDX], words[R10] },
					(int64_t)words[RAX] };
}

/* As guest/transfer.S takes it. */
struct transfer_frame {
	uint64_t number, done, rsi, rdx, r10, rbp;
	uint64_t mark; /* the complement of its own address */
	uint64_t pc;
};

static uint64_t transfer_place(uint64_t sp)
{
	return sp - RED_ZONE - sizeof(struct transfer_frame);
}

static void finish_transfer(struct remote_context *context, uint64_t code,
			    const struct remote_syscall *rest, bool in_libc, byte_vec *bytes)
{
	uint64_t *words = context->registers.words;
	uint64_t place = transfer_place(words[RSP]);
	const struct transfer_frame frame = {
		.number = words[ORIG_RAX],
		.done = words[RAX],
		.rsi = words[RSI],
		.rdx = words[RDX],
		.r10 = words[R10],
		.rbp = words[RBP],
		.mark = ~(place + offsetof(struct transfer_frame, mark)),
		.pc = words[RIP],
	};

	words[RBP] = place;
	words[RSP] = place - bytes->count;
	VEC_APPEND(bytes, &frame, sizeof(frame));
	words[RSI] = rest->arguments[1];
	words[RDX] = rest->arguments[2];
	words[R10] = rest->arguments[3];
	words[RAX] = (uint64_t)-ERESTARTNOHAND;
	code += SYSCALL_SIZE;
	if (in_libc)
		words[RSP] = remote_push(bytes, words[RSP], &code, sizeof(code));
	else
		words[RIP] = code;
}

static void aim(uint64_t *words, uint64_t pc, uint64_t frame)
{
	words[RIP] = pc;
	words[RBX] = frame;
	words[ORIG_RAX] = NO_SYSCALL;
	words[FLAGS] &= ~(uint64_t)DIRECTION_FLAG;
}

/* The start of the kernel's struct rt_sigframe, after its return address. */
struct signal_frame {
	uint64_t flags, link, stack[3];
	uint64_t registers[15], sp, pc, processor_flags;
	uint16_t code_segment, other_segments[3];
	uint64_t fault[4], float_state;
};

#define USER_CODE_SEGMENT 0x33
#define CONTEXT_HAS_STACK_SEGMENT 6 /* UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS */
/* The kernel aligns the floating-point state to 64 bytes, and puts the rest just below. */
#define FRAME_TO_FLOAT_STATE 448

#define FIXED_FLAGS 0x202 /* of those in the next mask, a running program has just these */
#define FIXED_FLAG_MASK 0xffffffffffc0822a

/* A frame points at its own floating-point state, which no other data has a reason to. */
static bool is_signal_frame(const struct signal_frame *frame, uint64_t address)
{
	return frame->float_state == address + FRAME_TO_FLOAT_STATE &&
	       frame->code_segment == USER_CODE_SEGMENT &&
	       (frame->processor_flags & FIXED_FLAG_MASK) == FIXED_FLAGS &&
	       (frame->flags | 1) == (CONTEXT_HAS_STACK_SEGMENT | 1);
}

static void find_signal_frames(const uint8_t *stack, size_t size, uint64_t address,
			       signal_context_vec *contexts)
{
	for (size_t at = -address % 64; at + sizeof(struct signal_frame) <= size; at += 64) {
		const struct signal_frame *frame = (const void *)(stack + at);

		if (is_signal_frame(frame, address + at))
			VEC_PUSH(contexts,
				 { address + at + offsetof(struct signal_frame, pc), frame->sp });
	}
	for (size_t at = 0; at + 2 * sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
		if (*(const uint64_t *)(stack + at) == ~(address + at))
			VEC_PUSH(contexts, { address + at + sizeof(uint64_t), address + at });
	}
}

static bool leave_signal(struct live_frame *live)
{
	static const uint8_t dwarf_numbers[] = {
		8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2
	};
	uint64_t address = live->registers[DWARF_RSP];
	struct signal_frame frame;

	if (pread(live->memory, &frame, sizeof(frame), (off_t)address) != sizeof(frame) ||
	    !is_signal_frame(&frame, address))
		return false;
	for (size_t i = 0; i < COUNT_OF(dwarf_numbers); i++)
		live->registers[dwarf_numbers[i]] = frame.registers[i];
	live->registers[DWARF_RSP] = frame.sp;
	live->pc = frame.pc;
	live->was_interrupted = true;
	return true;
}

static void leave_stub(struct live_frame *frame)
{
	frame->pc = live_frame_word(frame, frame->registers[DWARF_RSP]);
	frame->registers[DWARF_RSP] += sizeof(uint64_t);
	frame->was_interrupted = false;
}

/* call target, or call *slot(%rip) */
static uint64_t call_target(const struct elf_file *file, uint64_t end)
{
	const uint8_t *call = elf_file_code(file, end - GOT_BRANCH_SIZE, GOT_BRANCH_SIZE);

	return call && (call[1] == OPCODE_CALL || !memcmp(call, "\xff\x15", 2)) ?
		       end + (uint64_t)x86_read_i32(call + 2) :
		       0;
}

static void load_frame(const struct remote_registers *registers, struct live_frame *frame)
{
	static const uint8_t by_dwarf_number[] = { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8,
						   R9,	R10, R11, R12, R13, R14, R15, RIP };

	for (size_t i = 0; i < COUNT_OF(by_dwarf_number); i++)
		frame->registers[i] = registers->words[by_dwarf_number[i]];
	frame->pc = registers->words[RIP];
}

const struct remote_ops x86_64_remote = {
	.register_count = REGISTER_COUNT,
	.read_only_frame_size = FRAME_SIZE,
	.pc = RIP,
	.sp = RSP,
	.status = FLAGS,
	.result = RAX,
	.fourth_argument = R10,
	.dwarf_sp = DWARF_RSP,
	.slot_depth = sizeof(uint64_t),
	.relative_type = R_X86_64_RELATIVE,
	.stub = { stub, sizeof(stub) - 1, AT_CALL, AT_SYSCALL, AT_GATE, AT_RESUME, .operand = R12,
		  .syscall_words = { RAX, RDI, RSI, RDX, R10, R8, R9 }, .aim = aim },
	/* tcbhead_t's __glibc_unused2, which stays because sanitizers know the struct's size. */
	.spare_tls_offset = 0x80,
	.spare_tls_size = 512,
	.thread_pointer = thread_pointer,
	.write_frame = write_frame,
	.hide_interruption = hide_interruption,
	.rewind = rewind_syscall,
	.last_syscall = last_syscall,
	.finish_transfer = finish_transfer,
	.transfer_place = transfer_place,
	.transfer_code_size = 80,
	/* mov %r11,8(%rsp); syscall; ret */
	.cancellable_calls = { { 7, 8, "\x4c\x89\x5c\x24\x08\x0f\x05\xc3" } },
	.cancellable_link = { RSP, 0 },
	.find_signal_frames = find_signal_frames,
	.leave_signal = leave_signal,
	.leave_stub = leave_stub,
	.call_target = call_target,
	.load_frame = load_frame,
};
