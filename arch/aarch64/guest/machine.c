#include <unwind.h>

#include "libmcount/hooks.h"
#include "libmcount/lookup.h"

#define JUMP_BUFFER_SP 13

static const uintptr_t *pointer_guard;

void machine_start(void)
{
	pointer_guard = lookup_in("ld-linux", "__pointer_chk_guard");
}

/* glibc mixes it with the process's pointer guard. */
uintptr_t machine_jump_target(const void *jump_buffer)
{
	return ((const uintptr_t *)jump_buffer)[JUMP_BUFFER_SP] ^
	       (pointer_guard ? *pointer_guard : 0);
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
