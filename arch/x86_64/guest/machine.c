#include <sys/rseq.h>
#include <ucontext.h>
#include <unwind.h>

#include "libmcount/hooks.h"
#include "libmcount/links.h"

/* Weak, for a glibc before 2.35. */
#pragma weak __rseq_offset
#pragma weak __rseq_size

/* Stands in where glibc has no restartable sequences. Every event then takes the slow path. */
static __thread struct rseq unregistered = { .cpu_id = (uint32_t)RSEQ_CPU_ID_UNINITIALIZED };

/* From the thread pointer to the field that arms a restartable sequence. */
HIDDEN ptrdiff_t rseq_cs_offset;

void machine_start(void)
{
	ptrdiff_t area = &__rseq_size && __rseq_size ?
				 __rseq_offset :
				 (char *)&unregistered - (char *)__builtin_thread_pointer();

	rseq_cs_offset = area + (ptrdiff_t)offsetof(struct rseq, rseq_cs);
}

bool machine_commits_safely(void)
{
	const volatile struct rseq *area =
		(const void *)((char *)__builtin_thread_pointer() + rseq_cs_offset -
			       offsetof(struct rseq, rseq_cs));

	return (int32_t)area->cpu_id >= 0;
}

extern HIDDEN const char machine_copy_read[], machine_copy_end[];

bool machine_abandon_copy(void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (registers[REG_RIP] != (greg_t)machine_copy_read)
		return false;
	registers[REG_RIP] = (greg_t)machine_copy_end;
	registers[REG_RAX] = 0;
	return true;
}

/* glibc keeps it in the seventh word, mixed with the thread's pointer guard and rotated. */
uintptr_t machine_jump_target(const void *jump_buffer)
{
	uintptr_t mangled = ((const uintptr_t *)jump_buffer)[6];
	uintptr_t guard = ((const uintptr_t *)__builtin_thread_pointer())[6];

	return (mangled >> 17 | mangled << 47) ^ guard;
}

/* Places, in words, in the contexts of libgcc's unwinder and of libunwind's (not LLVM's). */
enum { LIBGCC_ADDRESS = 19, LIBUNWIND_CFA = 2, LIBUNWIND_ADDRESS = 3 };

typedef _Unwind_Reason_Code personality(int version, _Unwind_Action actions, uint64_t class,
					void *exception, uintptr_t *context);

static personality on_unwinding;
/* Unwinders read this at each stub. */
HIDDEN personality *_Atomic stub_personality = on_unwinding;

/*
 * libunwind takes the stub's CFA, which is a word high, for the caller's stack pointer. It also
 * stores a landing pad's address where it found the return address, which must not be the link. So
 * once the call is being left, the frame is made to look like one at the start of any function.
 */
static void guide_libunwind(uintptr_t *context, bool is_leaving)
{
	uintptr_t *slot = (uintptr_t *)context[LIBUNWIND_CFA] - 1;

	context[LIBUNWIND_CFA] = (uintptr_t)slot;
	if (is_leaving && context[LIBUNWIND_ADDRESS] % STUB_SIZE == STUB_RETURN_OFFSET) {
		*slot = real_return_address(context[LIBUNWIND_ADDRESS]);
		context[LIBUNWIND_ADDRESS] = (uintptr_t)on_unwinding + 1;
	}
}

/*
 * Calls nothing in the unwinder, which may be a private copy inside the program, and so knows it by
 * where its context has the stub's address.
 */
static _Unwind_Reason_Code on_unwinding(int version, _Unwind_Action actions, uint64_t class,
					void *exception, uintptr_t *context)
{
	(void)version, (void)class, (void)exception;
	if (is_stub(context[LIBUNWIND_ADDRESS])) {
		guide_libunwind(context, actions & _UA_CLEANUP_PHASE);
	} else if (!is_stub(context[LIBGCC_ADDRESS]) && (actions & _UA_SEARCH_PHASE)) {
		/*
		 * LLVM's tells frames apart by their stack pointer, and would abort when a stub's
		 * personality did not catch what its caller will. The recorder can do without.
		 */
		stub_personality = NULL;
	}
	if (actions & _UA_CLEANUP_PHASE)
		hook_unwound();
	return _URC_CONTINUE_UNWIND;
}
