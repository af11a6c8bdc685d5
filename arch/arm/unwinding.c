/* Where an ARM thread's registers lie while it is in a hook or a signal handler. */
#include "arch/unwinding.h"

#include "arch/arm/decode.h"
#include "arch/arm/unwind_table.h"

#define CONTEXT_REGISTERS 32 /* in a ucontext_t: r0 to r15 */
#define SIGINFO_SIZE 128
#define SYS_SIGRETURN 119
#define SYS_RT_SIGRETURN 173

static void load_registers(struct live_frame *frame, uint64_t at, unsigned count)
{
	for (unsigned number = 0; number < count; number++, at += WORD)
		frame->registers[number] = live_frame_word(frame, at);
}

/* A thunk has pushed lr, and its shim r0 to r12. */
static void load_call(struct live_frame *frame, uint64_t slot)
{
	load_registers(frame, slot - (uint64_t)ARM_SP * WORD, ARM_SP);
	frame->registers[ARM_LR] = live_frame_word(frame, slot);
	frame->registers[ARM_SP] = slot + WORD;
}

static void load_context(struct live_frame *frame, uint64_t context)
{
	load_registers(frame, context + CONTEXT_REGISTERS, ARM_PC + 1);
	frame->pc = frame->registers[ARM_PC];
	frame->was_interrupted = true;
}

/* `mov r7, #number; svc 0`, in ARM or in either Thumb form. */
static bool makes_system_call(const struct live_frame *frame, uint32_t number)
{
	uint64_t first = live_frame_word(frame, frame->pc);
	uint64_t second = live_frame_word(frame, frame->pc + WORD);

	return (first == (0xe3a07000 | number) && second >> 24 == 0xef) ||
	       (first == (0x0700f04f | number << 16) && (uint16_t)second == 0xdf00) ||
	       first == (0xdf002700 | number);
}

static bool leave_signal(struct live_frame *frame)
{
	bool has_siginfo = makes_system_call(frame, SYS_RT_SIGRETURN);

	if (!has_siginfo && !makes_system_call(frame, SYS_SIGRETURN))
		return false;
	load_context(frame, frame->registers[ARM_SP] + (has_siginfo ? SIGINFO_SIZE : 0));
	return true;
}

const struct unwinding arm_unwinding = {
	.stack_register = ARM_SP,
	.link_register = ARM_LR,
	.mode_bits = 1,
	.load_call = load_call,
	.load_context = load_context,
	.leave_signal = leave_signal,
	.step = arm_unwind_by_table,
};
