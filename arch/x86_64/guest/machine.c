#include <sys/rseq.h>
#include <unwind.h>

#include "libmcount/hooks.h"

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

/* glibc keeps it in the seventh word, mixed with the thread's pointer guard and rotated. */
uintptr_t machine_jump_target(const void *jump_buffer)
{
	uintptr_t mangled = ((const uintptr_t *)jump_buffer)[6];
	uintptr_t guard = ((const uintptr_t *)__builtin_thread_pointer())[6];

	return (mangled >> 17 | mangled << 47) ^ guard;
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
