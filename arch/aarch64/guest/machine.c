#include <unwind.h>

#include "libmcount/hooks.h"
#include "libmcount/lookup.h"

#define JUMP_BUFFER_SP 13

/* glibc mixes it with the process's pointer guard. */
uintptr_t machine_jump_target(const void *jump_buffer)
{
	static void *guard;

	return ((const uintptr_t *)jump_buffer)[JUMP_BUFFER_SP] ^
	       *(const uintptr_t *)lookup_next(&guard, "__pointer_chk_guard");
}

/* Calls nothing in the unwinder, which may be a private copy inside the program. */
HIDDEN _Unwind_Reason_Code stub_personality(int version, _Unwind_Action actions);
_Unwind_Reason_Code stub_personality(int version, _Unwind_Action actions)
{
	(void)version;
	if (actions & _UA_CLEANUP_PHASE)
		hook_unwound();
	return _URC_CONTINUE_UNWIND;
}
