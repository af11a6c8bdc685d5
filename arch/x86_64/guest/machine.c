#include "machine.h"

#include <sys/rseq.h>
#include <ucontext.h>

/* Weak, for a glibc before 2.35. */
#pragma weak __rseq_offset
#pragma weak __rseq_size

/* Stands in where glibc has no restartable sequences. Every event then takes the slow path. */
static __thread struct rseq unregistered;
static bool has_sequences;

/* From the thread pointer to the field that arms a restartable sequence. */
ptrdiff_t rseq_cs_offset;

void machine_start(void)
{
	has_sequences = &__rseq_size && __rseq_size;
	ptrdiff_t area = has_sequences ? __rseq_offset :
					 (char *)&unregistered - (char *)__builtin_thread_pointer();

	rseq_cs_offset = area + (ptrdiff_t)offsetof(struct rseq, rseq_cs);
}

bool machine_commits_safely(void)
{
	const volatile struct rseq *area =
		(const void *)((char *)__builtin_thread_pointer() + rseq_cs_offset -
			       offsetof(struct rseq, rseq_cs));

	return has_sequences && (int32_t)area->cpu_id >= 0;
}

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
