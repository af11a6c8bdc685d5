#include "libmcount/lookup.h"
#include "libmcount/patching/modules.h"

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
