#include "utils/record/target/second_calls.h"

#include <sys/mman.h>

#include "utils/record/target/transfers.h"

/* A signal would take as much of a thread's stack. */
#define STACKED_DATA_LIMIT (2 * KIB)

/* Gives the data a mapping of its own, which has to stay: nothing tells when the call is over. */
static bool move_off_stack(struct tracee *tracee, const struct tracee_thread *thread,
			   struct remote_syscall *call, byte_vec *data)
{
	size_t size = data->count;
	int64_t place = tracee_map(tracee, 0, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	AUTO_VEC byte_vec moved = { 0 };

	data->count = 0;
	*call = thread->call.returned;
	return place > 0 &&
	       transfer_take_rest(thread->tid, &thread->call.sleeper, call, (uint64_t)place + size,
				  &moved) &&
	       moved.count == size && tracee_write(tracee, (uint64_t)place, moved.items, size);
}

static bool is_after_cancellable_call(const struct tracee *tracee, uint64_t pc)
{
	for (size_t i = 0; i < COUNT_OF(tracee->ops->cancellable_calls); i++) {
		const struct surrounding_code *known = &tracee->ops->cancellable_calls[i];
		char found[sizeof(known->bytes)];

		if (known->size && tracee_read(tracee, pc - known->before, found, known->size) &&
		    !memcmp(found, known->bytes, known->size))
			return true;
	}
	return false;
}

/* Whether the system call that ends at the pc is the guest's own, for the rest of an earlier one.
 */
static bool is_finishing(const struct tracee *tracee, const uint64_t *words, bool in_libc,
			 uint64_t code)
{
	const struct remote_ops *ops = tracee->ops;
	uintptr_t next = (uintptr_t)words[in_libc ? ops->cancellable_link.base : ops->pc];

	if (in_libc && ops->cancellable_link.base == ops->sp &&
	    !tracee_read(tracee, next + ops->cancellable_link.offset, &next, sizeof(next)))
		return false;
	return next - code <= sizeof(uint32_t);
}

/* A frame for each stop would add up, so such a wait gets its new timeout in place. */
static bool shorten_wait(const struct tracee *tracee, const struct tracee_thread *thread,
			 const struct remote_syscall *rest, const byte_vec *timeout,
			 struct remote_registers *registers)
{
	const struct remote_syscall *first = &thread->call.returned;

	*registers = thread->as_stopped.registers;
	if (timeout->count)
		return tracee_write(tracee,
				    first->arguments[timeout_place_of(first->number).argument],
				    timeout->items, timeout->count);
	registers->words[tracee->ops->fourth_argument] = rest->arguments[3];
	return true;
}

static void finish_transfer(struct tracee *tracee, struct tracee_thread *thread, uint64_t code)
{
	const struct remote_ops *ops = tracee->ops;
	struct remote_syscall call = thread->call.returned;
	uint64_t place = ops->transfer_place(thread->registers.words[ops->sp]);
	AUTO_VEC byte_vec frame = { 0 };

	if (!transfer_take_rest(thread->tid, &thread->call.sleeper, &call, place, &frame) ||
	    (frame.count > STACKED_DATA_LIMIT && !move_off_stack(tracee, thread, &call, &frame)))
		return;
	if (!tracee_reclaim(tracee, thread))
		return;
	struct remote_context context = thread->as_stopped;
	uint64_t *words = context.registers.words;
	bool is_wait = call.result < 0;

	/* A wait is taken to have returned with nothing. */
	if (is_wait && ops->rewinding)
		words[ops->pc] += ops->rewinding->instruction(&context.registers, &(uint32_t){ 0 });
	if (is_wait)
		words[ops->result] = 0;
	bool in_libc = is_after_cancellable_call(tracee, words[ops->pc]), is_ready;

	if (is_wait && is_finishing(tracee, words, in_libc, code)) {
		is_ready = shorten_wait(tracee, thread, &call, &frame, &context.registers);
	} else {
		ops->finish_transfer(&context, code, &call, in_libc, &frame);
		is_ready = tracee_write(tracee, words[ops->sp], frame.items, frame.count);
	}
	if (is_ready)
		tracee_redirect(tracee, thread, &context.registers);
}

bool second_calls_begin(struct tracee *tracee, uint64_t code)
{
	bool is_clear = true;

	VEC_FOR_EACH (thread, &tracee->threads) {
		finish_transfer(tracee, thread, code);
		uint64_t offset = thread->registers.words[tracee->ops->pc] - code;

		is_clear &= !offset || offset >= tracee->ops->transfer_code_size;
	}
	return is_clear;
}
