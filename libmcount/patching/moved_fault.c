#include "libmcount/patching/moved_fault.h"

void moved_fault_show(int number, siginfo_t *info, void *context)
{
	context_word *pc = &CONTEXT_WORD(context, MACHINE_CONTEXT_PC);
	struct origin origin = moved_code_origin(*pc);

	if (!origin.distance)
		return;
	if (number != SIGSEGV && number != SIGBUS && info->si_addr == (void *)*pc)
		info->si_addr = (char *)info->si_addr + origin.distance;
	*pc += (uintptr_t)origin.distance;
	CONTEXT_WORD(context, MACHINE_CONTEXT_SP) += (uintptr_t)origin.depth;
}

/* The original's bytes may be overwritten, so the thread has to go on in the moved code. */
void moved_fault_handle(int number, siginfo_t *info, void *context,
			void (*handler)(int, siginfo_t *, void *))
{
	context_word *pc = &CONTEXT_WORD(context, MACHINE_CONTEXT_PC);
	context_word *sp = &CONTEXT_WORD(context, MACHINE_CONTEXT_SP);
	const uintptr_t moved = *pc, moved_stack = *sp;

	moved_fault_show(number, info, context);

	const uintptr_t shown = *pc, shown_stack = *sp;

	handler(number, info, context);
	if (*pc == shown) {
		*pc = moved;
		*sp += moved_stack - shown_stack;
		return;
	}
	*pc = moved_code_for(moved, *pc);
#ifdef MACHINE_PENDING_CONDITIONS
	/* Each moved instruction sets up its own. */
	CONTEXT_WORD(context, MACHINE_CONTEXT_STATUS) &= ~MACHINE_PENDING_CONDITIONS;
#endif
}
