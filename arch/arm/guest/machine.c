#include <unwind.h>

#include "libmcount/hooks.h"
#include "libmcount/links.h"
#include "libmcount/lookup.h"

#define JUMP_BUFFER_SP 0
#define SYS_CACHEFLUSH 0xf0002
#define LR 14
#define PC 15

/* glibc mixes it with the process's pointer guard. */
uintptr_t machine_jump_target(const void *jump_buffer)
{
	static void *guard;

	return ((const uintptr_t *)jump_buffer)[JUMP_BUFFER_SP] ^
	       *(const uintptr_t *)lookup_next(&guard, "__pointer_chk_guard");
}

/* Instruction fetch sees no store until the caches are flushed, which only the kernel may do. */
void machine_flush_code(const void *code, size_t size)
{
	machine_syscall(SYS_CACHEFLUSH, (long)code, (long)((const char *)code + size), 0, 0, 0, 0);
}

/* How libgcc's context starts. */
struct libgcc_context {
	uint32_t flags;
	uintptr_t registers[16];
};

static bool return_by_interface(struct _Unwind_Context *context)
{
	uintptr_t address = 0;

	if (!NEXT(_Unwind_VRS_Get) || !NEXT(_Unwind_VRS_Set))
		return false;
	NEXT(_Unwind_VRS_Get)(context, _UVRSC_CORE, PC, _UVRSD_UINT32, &address);
	address = real_return_address(address);
	NEXT(_Unwind_VRS_Set)(context, _UVRSC_CORE, LR, _UVRSD_UINT32, &address);
	return NEXT(_Unwind_VRS_Set)(context, _UVRSC_CORE, PC, _UVRSD_UINT32, &address) ==
	       _UVRSR_OK;
}

/*
 * ARM's unwind tables cannot say where a stub's real return address is, so this does the step. The
 * unwinder may be a copy of libgcc inside the program, whose functions are out of reach.
 */
HIDDEN _Unwind_Reason_Code stub_personality(_Unwind_State state, _Unwind_Control_Block *exception,
					    struct _Unwind_Context *context);
_Unwind_Reason_Code stub_personality(_Unwind_State state, _Unwind_Control_Block *exception,
				     struct _Unwind_Context *context)
{
	uintptr_t *registers = ((struct libgcc_context *)context)->registers;

	(void)exception;
	if (is_stub(registers[PC]))
		registers[PC] = registers[LR] = real_return_address(registers[PC]);
	else if (!return_by_interface(context))
		return _URC_FAILURE;
	if ((state & _US_ACTION_MASK) == _US_UNWIND_FRAME_STARTING)
		hook_unwound();
	return _URC_CONTINUE_UNWIND;
}
