#include "machine.h"

#include <ucontext.h>

extern const char machine_copies_start[], machine_copies_end[];

bool machine_is_copying(const void *context)
{
	greg_t address = ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	return address >= (greg_t)machine_copies_start && address < (greg_t)machine_copies_end;
}

bool machine_abandon_copy(void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (!machine_is_copying(context))
		return false;
	registers[REG_RIP] = (greg_t)machine_copies_end;
	registers[REG_RAX] = 0;
	return true;
}
