#include "arch/remote.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

bool register_set_read(pid_t tid, unsigned note, size_t size, struct register_set *set)
{
	VEC_RESIZE(&set->bytes, size);
	struct iovec place = { set->bytes.items, size };

	set->note = ptrace(PTRACE_GETREGSET, tid, (uintptr_t)note, &place) ? 0 : note;
	return set->note;
}

uint64_t remote_push(byte_vec *stack, uint64_t sp, const void *bytes, size_t size)
{
	size_t moved = stack->count;

	VEC_RESIZE(stack, moved + size);
	memmove(stack->items + size, stack->items, moved);
	memcpy(stack->items, bytes, size);
	return sp - size;
}

void remote_context_free(struct remote_context *context)
{
	for (size_t i = 0; i < COUNT_OF(context->vectors); i++)
		VEC_FREE(&context->vectors[i].bytes);
}
