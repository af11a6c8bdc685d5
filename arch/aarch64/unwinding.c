/* Where an AArch64 thread's registers lie while it is in a hook or a signal handler. */
#include "arch/unwinding.h"

#include "arch/aarch64/encoding.h"

#define WORD 8
#define SAVED_FP_BELOW_SLOT 8 /* as a thunk pushes it */
#define CONTEXT_REGISTERS 184 /* in a ucontext_t: x0 to x30, sp and pc */
#define SIGNAL_FRAME_CONTEXT 128 /* it follows the siginfo_t */
#define SIGRETURN_CODE 0xd4000001d2801168 /* mov x8, #139; svc 0 */

static void load_call(struct live_frame *frame, uint64_t slot)
{
	frame->registers[A64_FP] = live_frame_word(frame, slot - SAVED_FP_BELOW_SLOT);
	frame->registers[A64_LR] = live_frame_word(frame, slot);
	frame->registers[A64_SP] = slot + WORD;
}

static void load_context(struct live_frame *frame, uint64_t context)
{
	uint64_t at = context + CONTEXT_REGISTERS;

	for (unsigned number = 0; number <= A64_SP; number++, at += WORD)
		frame->registers[number] = live_frame_word(frame, at);
	frame->pc = live_frame_word(frame, at);
	frame->was_interrupted = true;
}

/* The code is the vDSO's or the emulator's, so no file has rules for it. */
static bool leave_signal(struct live_frame *frame)
{
	if (live_frame_word(frame, frame->pc) != SIGRETURN_CODE)
		return false;
	load_context(frame, frame->registers[A64_SP] + SIGNAL_FRAME_CONTEXT);
	return true;
}

const struct unwinding aarch64_unwinding = {
	.stack_register = A64_SP,
	.link_register = A64_LR,
	.load_call = load_call,
	.load_context = load_context,
	.leave_signal = leave_signal,
};
