#include "machine.h"

#include <ucontext.h>

extern const char machine_copy_read[], machine_copy_end[];

bool machine_abandon_copy(void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (registers[REG_RIP] != (greg_t)machine_copy_read)
		return false;
	registers[REG_RIP] = (greg_t)machine_copy_end;
	registers[REG_RAX] = 0;
	return true;
}
