#include "libmcount/signals/bad_reads.h"

#include "libmcount/signals/context.h"

/* Around the port's two copies. The second is an instruction that returns from either. */
extern HIDDEN const char machine_copies_start[], machine_copies_end[];

bool bad_read_abandon(const siginfo_t *info, void *context)
{
	context_word *pc = &CONTEXT_WORD(context, MACHINE_CONTEXT_PC);

	/* A signal that someone sent has no positive code. */
	if (*pc < (uintptr_t)machine_copies_start || *pc >= (uintptr_t)machine_copies_end ||
	    info->si_code <= 0)
		return false;
	*pc = (uintptr_t)machine_copies_end;
	CONTEXT_WORD(context, MACHINE_CONTEXT_RESULT) = 0;
	return true;
}
