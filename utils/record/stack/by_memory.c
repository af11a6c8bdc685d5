/* Walks a stack by reading the process's memory and its files' unwind tables. */
#include "utils/record/stack/walkers.h"

struct walker {
	const struct unwinding *unwinding;
	const mapped_module_vec *modules;
	uint64_t address_mask;
};

/*
 * A pointer's signature lies in the bits above the address space, whose size the kernel chooses. It
 * is no smaller than what the modules span.
 */
static uint64_t mask_of_addresses(const mapped_module_vec *modules)
{
	uint64_t mask = UINT32_MAX;

	VEC_FOR_EACH (module, modules) {
		while (mask < module->bias + module->file->end)
			mask = mask << 1 | 1;
	}
	return mask;
}

static void return_by_register(const struct walker *walker, struct live_frame *frame)
{
	frame->pc = frame->registers[walker->unwinding->link_register];
	frame->was_interrupted = false;
}

static bool step_by_tables(const struct walker *walker, struct live_frame *frame)
{
	const struct unwinding *unwinding = walker->unwinding;
	struct mapped_module *module = mapped_module_at(walker->modules, frame->pc);

	if (!module)
		return false;
	uint64_t address = frame->pc - !frame->was_interrupted - module->bias;

	return elf_unwinder_step(mapped_module_unwinder(module), address, unwinding->stack_register,
				 frame) ||
	       (unwinding->step && unwinding->step(module->file, address, frame));
}

/* Gives false at the end of the stack, and where the tables give out. */
static bool step(const struct walker *walker, struct live_frame *frame, bool is_at_entry)
{
	unsigned stack_register = walker->unwinding->stack_register;
	const struct live_frame callee = *frame;

	if (is_at_entry) {
		return_by_register(walker, frame);
	} else if (!walker->unwinding->leave_signal(frame) && !step_by_tables(walker, frame)) {
		/* A leaf with no rules, or a wild call, still has its caller in the register. */
		if (!frame->was_interrupted)
			return false;
		return_by_register(walker, frame);
	}
	frame->pc &= walker->address_mask; /* takes off the signature and the mode */
	return frame->pc && (frame->pc != callee.pc ||
			     frame->registers[stack_register] != callee.registers[stack_register]);
}

void walk_by_memory(const struct native_stack_query *query, const struct unwinding *unwinding,
		    struct live_frame *frame, mapped_module_vec *modules, native_frame_vec *frames)
{
	const struct stack_origin *origin = query->origin;
	const struct walker walker = { unwinding, modules,
				       mask_of_addresses(modules) & ~unwinding->mode_bits };

	if (origin->context) {
		unwinding->load_context(frame, origin->context);
	} else {
		unwinding->load_call(frame, origin->slot);
		frame->pc = origin->site;
		frame->was_interrupted = true;
	}
	do
		VEC_PUSH(frames, native_frame_at(modules, frame->pc, frame->was_interrupted));
	while (frames->count < query->frame_limit &&
	       step(&walker, frame, !origin->context && frames->count == 1));
}
