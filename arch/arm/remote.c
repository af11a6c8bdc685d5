/*
 * No jump restores the state of an IT block, so a resume frame is a signal's, for rt_sigreturn. The
 * numbers here are ARM's own, since this file is built on every architecture.
 */
#include "arch/remote.h"

#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/arm/decode.h"
#include "arch/arm/unwind_table.h"
#include "utils/protocol/gate.h"

/* struct pt_regs */
enum { R7 = 7, R8, R9, CPSR = 16, ORIG_R0, REGISTER_COUNT };

#define SVC 0xef000000
#define THUMB_SVC 0xdf00
#define GET_THREAD_AREA 22 /* a request of ptrace */
/* In CPSR. */
#define THUMB_STATE 0x20
#define IT_STATE 0x0600fc00
#define MODE_MASK 0x1f
#define USER_MODE 0x10

enum { AT_CALL = 0, AT_SYSCALL = 0x28, AT_GATE = 0x30, AT_RESUME = 0x58 };

_Static_assert(GATE_UNDECIDED == 0 && GATE_SHUT == 1 && GATE_OPEN == 2, "the stub has these");

/* r8 is the resume frame. It waits in ppoll(), which leaves the thread's restart block alone. */
static const uint32_t stub[] = {
	/* AT_CALL */
	0xe12fff39, /* blx r9 */
	0xe3a01001, /* mov r1, #1 */
	0xe1cd00f8, /* strd r0, r1, [sp, #8] */
	0xe3a00000, /* mov r0, #0 */
	0xe3a01000, /* mov r1, #0 */
	0xe1a0200d, /* mov r2, sp */
	0xe3a03000, /* mov r3, #0 */
	0xe3a07e15, /* mov r7, #SYS_ppoll */
	SVC, /* not that of AT_SYSCALL, or the kernel would restart it there */
	0xea00000b, /* b AT_RESUME */
	/* AT_SYSCALL */
	SVC, /* with the number in r7 */
	0xea000009, /* b AT_RESUME */
	/* AT_GATE */
	0xe1990f9f, /* ldrex r0, [r9] */
	0xe3500000, /* cmp r0, #GATE_UNDECIDED */
	0x1a000003, /* bne 1f */
	0xe3a01002, /* mov r1, #GATE_OPEN */
	0xe1892f91, /* strex r2, r1, [r9] */
	0xe3520000, /* cmp r2, #0 */
	0x1afffff8, /* bne AT_GATE */
	0xe3500001, /* 1: cmp r0, #GATE_SHUT */
	0x0afffff6, /* beq AT_GATE */
	0xf57ff05b, /* dmb ish */
	/* AT_RESUME */
	0xe1a0d008, /* mov sp, r8 */
	0xe3a070ad, /* mov r7, #SYS_rt_sigreturn */
	SVC,
};

#define SIGNAL_INFO_SIZE 128 /* it comes first for rt_sigreturn, and sigreturn has none */
#define LACKS_SIGNAL_INFO 0x5ac3c35a
#define KEEP_ALTERNATE_STACK 3 /* no valid flags, and rt_sigreturn ignores that failure */
/* What the first record may be: the kernel puts iWMMXt's, or a blank, before VFP's. */
#define VFP_MAGIC 0x56465001
#define IWMMXT_MAGIC 0x12ef842a
#define BLANK_MAGIC 0xb0d9ed01
#define VFP_IS_ENABLED 0x40000000

/* The kernel's struct ucontext, with VFP's record first. */
struct signal_frame {
	uint32_t flags, link, stack, stack_flags, stack_size, trap, error_code, old_mask;
	uint32_t registers[CPSR + 1], fault_address, mask[32];
	uint32_t magic, size;
	uint32_t vectors[65], padding, exception, other_exceptions[3];
	uint32_t end[2];
};

static bool read_vectors(pid_t tid, struct register_set *sets)
{
	return register_set_read(tid, NT_ARM_VFP, sizeof(((struct signal_frame *)0)->vectors),
				 sets);
}

static void write_frame(const struct remote_context *context, uint64_t address, byte_vec *bytes)
{
	struct signal_frame frame = {
		.stack_flags = KEEP_ALTERNATE_STACK,
		.mask = { (uint32_t)context->signal_mask, (uint32_t)(context->signal_mask >> 32) },
		.magic = VFP_MAGIC,
		.size = offsetof(struct signal_frame, end) - offsetof(struct signal_frame, magic),
		.exception = VFP_IS_ENABLED,
	};

	(void)address;
	for (size_t i = 0; i < COUNT_OF(frame.registers); i++)
		frame.registers[i] = (uint32_t)context->registers.words[i];
	memcpy(frame.vectors, context->vectors->bytes.items, sizeof(frame.vectors));
	VEC_RESIZE(bytes, bytes->count + SIGNAL_INFO_SIZE);
	VEC_APPEND(bytes, &frame, sizeof(frame));
}

static uint64_t thread_pointer(pid_t tid, const struct remote_registers *registers)
{
	uintptr_t value = 0;

	(void)registers;
	ptrace(GET_THREAD_AREA, tid, NULL, &value);
	return value;
}

static size_t syscall_instruction(const struct remote_registers *registers, uint32_t *bits)
{
	bool is_thumb = registers->words[CPSR] & THUMB_STATE;

	*bits = is_thumb ? THUMB_SVC : SVC;
	return is_thumb ? 2 : 4;
}

/* An interrupt leaves -1 there. */
static bool first_argument(pid_t tid, const struct remote_registers *registers, uint64_t *out)
{
	(void)tid;
	*out = registers->words[ORIG_R0];
	return *out != UINT32_MAX;
}

static const struct rewinding rewinding = { R7, syscall_instruction, first_argument };

static uint64_t transfer_place(uint64_t sp)
{
	return ALIGN_DOWN(sp - SIGNAL_INFO_SIZE - sizeof(struct signal_frame), 8);
}

static void aim(uint64_t *words, uint64_t pc, uint64_t frame)
{
	words[ARM_PC] = pc;
	words[R8] = frame;
	words[CPSR] &= ~(uint64_t)(THUMB_STATE | IT_STATE);
}

static void finish_transfer(struct remote_context *context, uint64_t code,
			    const struct remote_syscall *rest, bool in_libc, byte_vec *bytes)
{
	uint64_t *words = context->registers.words;
	uint64_t place = transfer_place(words[ARM_SP]), data_start = place - bytes->count;

	write_frame(context, place, bytes);
	memcpy(words, rest->arguments, sizeof(rest->arguments));
	words[ARM_SP] = remote_push(bytes, data_start, (uint8_t[8]){ 0 }, data_start % 8);
	if (!in_libc) {
		aim(words, code, place);
		return;
	}
	const uint32_t popped[] = { [4] = (uint32_t)code + 4 }; /* r4 to r7, and lr */

	words[ARM_SP] = remote_push(bytes, words[ARM_SP], popped, sizeof(popped));
	words[ARM_PC] -= syscall_instruction(&context->registers, &(uint32_t){ 0 });
	words[R8] = place;
}

static bool is_signal_frame(const struct signal_frame *frame)
{
	return (frame->magic == VFP_MAGIC || frame->magic == IWMMXT_MAGIC ||
		frame->magic == BLANK_MAGIC) &&
	       (!frame->flags || frame->flags == LACKS_SIGNAL_INFO) &&
	       (frame->registers[CPSR] & MODE_MASK) == USER_MODE;
}

static void find_signal_frames(const uint8_t *stack, size_t size, uint64_t address,
			       signal_context_vec *contexts)
{
	for (size_t at = -address % 8; at + sizeof(struct signal_frame) <= size; at += 8) {
		const struct signal_frame *frame = (const void *)(stack + at);

		if (is_signal_frame(frame))
			VEC_PUSH(contexts,
				 { address + at + offsetof(struct signal_frame, registers[ARM_PC]),
				   frame->registers[ARM_SP] });
	}
}

static bool read_signal_frame(const struct live_frame *live, size_t offset, uint32_t flags,
			      struct signal_frame *frame)
{
	return pread(live->memory, frame, sizeof(*frame),
		     (off_t)(live->registers[ARM_SP] + offset)) == sizeof(*frame) &&
	       is_signal_frame(frame) && frame->flags == flags;
}

static bool leave_signal(struct live_frame *live)
{
	struct signal_frame frame;

	if (!read_signal_frame(live, 0, LACKS_SIGNAL_INFO, &frame) &&
	    !read_signal_frame(live, SIGNAL_INFO_SIZE, 0, &frame))
		return false;
	for (size_t i = 0; i <= ARM_PC; i++)
		live->registers[i] = frame.registers[i];
	live->pc = frame.registers[ARM_PC];
	live->was_interrupted = true;
	return true;
}

static void leave_stub(struct live_frame *frame)
{
	frame->pc = frame->registers[ARM_LR];
	frame->was_interrupted = false;
}

/* The call may be of either set. Thumb code may enter a PLT entry by two instructions before it. */
static uint64_t call_target(const struct elf_file *file, uint64_t end)
{
	const uint8_t *code = elf_file_code(file, end - 4, 4);
	struct arm_instruction call;

	for (int is_thumb = 0; code && is_thumb < 2; is_thumb++) {
		if (!arm_decode_branch(code, 4, end - 4, is_thumb, &call) || call.kind != ARM_CALL)
			continue;
		const struct elf_section *section = elf_file_section_at(file, call.target);

		if (section && elf_section_is_plt(section))
			return arm_target_address(&call) + (call.target & 1 ? 4 : 0);
	}
	return 0;
}

static void load_frame(const struct remote_registers *registers, struct live_frame *frame)
{
	memcpy(frame->registers, registers->words, (ARM_PC + 1) * sizeof(uint64_t));
	frame->pc = registers->words[ARM_PC];
}

const struct remote_ops arm_remote = {
	.register_count = REGISTER_COUNT,
	.frame_registers = SIGNAL_INFO_SIZE + offsetof(struct signal_frame, registers),
	.pc = ARM_PC,
	.sp = ARM_SP,
	.status = CPSR,
	.fourth_argument = 3,
	.dwarf_sp = ARM_SP,
	.slot_depth = sizeof(uint32_t),
	.relative_type = R_ARM_RELATIVE,
	.stub = { stub, sizeof(stub), AT_CALL, AT_SYSCALL, AT_GATE, AT_RESUME, .operand = R9,
		  .syscall_words = { R7, 0, 1, 2, 3, 4, 5 }, .aim = aim },
	.thread_pointer = thread_pointer,
	.read_vectors = read_vectors,
	.write_frame = write_frame,
	.rewinding = &rewinding,
	.transfer_place = transfer_place,
	.finish_transfer = finish_transfer,
	/* ldm ip, {r2-r6}; svc 0; pop {r4-r7, lr}; bx lr, in Thumb and in ARM */
	.cancellable_calls = { { 6, 12, "\x9c\xe8\x7c\x00\x00\xdf\xbd\xe8\xf0\x40\x70\x47" },
			       { 8, 16,
				 "\x7c\x00\x9c\xe8\x00\x00\x00\xef\xf0\x40\xbd\xe8\x1e\xff\x2f\xe1" } },
	.cancellable_link = { ARM_SP, 16 },
	.find_signal_frames = find_signal_frames,
	.leave_signal = leave_signal,
	.leave_stub = leave_stub,
	.call_target = call_target,
	.load_frame = load_frame,
};
