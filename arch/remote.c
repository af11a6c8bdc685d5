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

void remote_aim_at_gate(const struct remote_ops *ops, struct remote_registers *registers,
			uint64_t stub, uint64_t frame, uint64_t gate)
{
	ops->stub.aim(registers->words, stub + (gate ? ops->stub.at_gate : ops->stub.at_resume),
		      frame);
	registers->words[ops->stub.operand] = gate;
}

void remote_aim_at_syscall(const struct remote_ops *ops, struct remote_registers *registers,
			   uint64_t stub, uint64_t frame, const uint64_t *words)
{
	ops->stub.aim(registers->words, stub + ops->stub.at_syscall, frame);
	for (size_t i = 0; i < COUNT_OF(ops->stub.syscall_words); i++)
		registers->words[ops->stub.syscall_words[i]] = words[i];
}

void remote_aim_at_call(const struct remote_ops *ops, struct remote_registers *registers,
			uint64_t stub, uint64_t frame, uint64_t function, uint64_t stack)
{
	ops->stub.aim(registers->words, stub + ops->stub.at_call, frame);
	registers->words[ops->stub.operand] = function;
	registers->words[ops->sp] = stack;
}
