#include "libmcount/lookup.h"
#include "libmcount/modules.h"

#define SYS_CACHEFLUSH 0xf0002

/* Instruction fetch sees no store until the caches are flushed, which only the kernel may do. */
void machine_flush_code(const void *code, size_t size)
{
	machine_syscall(SYS_CACHEFLUSH, (long)code, (long)((const char *)code + size), 0, 0, 0, 0);
}

/* libgcc's unwinder asks this for the table of an address, also from inside the program. */
EXPORT const void *__gnu_Unwind_Find_exidx(uintptr_t address, int *count);
const void *__gnu_Unwind_Find_exidx(uintptr_t address, int *count)
{
	const struct module *module = modules_with_thunk(address);

	if (!module || !module->unwind_table)
		return NEXT(__gnu_Unwind_Find_exidx)(address, count);
	*count = ((const int *)module->unwind_table)[-1];
	return module->unwind_table;
}
