#include <unwind.h>

#include "libmcount/hooks.h"
#include "libmcount/links.h"
#include "libmcount/lookup.h"

#define JUMP_BUFFER_SP 13

/* glibc mixes it with the process's pointer guard. */
uintptr_t machine_jump_target(const void *jump_buffer)
{
	static void *guard;

	return ((const uintptr_t *)jump_buffer)[JUMP_BUFFER_SP] ^
	       *(const uintptr_t *)lookup_next(&guard, "__pointer_chk_guard");
}

/* The place, in words, of the pc in the context of LLVM's unwinder. libgcc's has nothing there. */
enum { LLVM_ADDRESS = 34 };

typedef _Unwind_Reason_Code personality(int version, _Unwind_Action actions, uint64_t class,
					void *exception, const uintptr_t *context);

static personality on_unwinding;
/* Unwinders read this at each stub. */
HIDDEN personality *_Atomic stub_personality = on_unwinding;

/* Calls nothing in the unwinder, which may be a private copy inside the program. */
static _Unwind_Reason_Code on_unwinding(int version, _Unwind_Action actions, uint64_t class,
					void *exception, const uintptr_t *context)
{
	(void)version, (void)class, (void)exception;
	/* LLVM's would take the stub's frame for its caller's, and abort if it caught nothing. */
	if ((actions & _UA_SEARCH_PHASE) && is_stub(context[LLVM_ADDRESS]))
		stub_personality = NULL;
	if (actions & _UA_CLEANUP_PHASE)
		hook_unwound();
	return _URC_CONTINUE_UNWIND;
}
