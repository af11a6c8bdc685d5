#include "utils/elf/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <unistd.h>

struct elf_unwinder {
	Dwarf_CFI *eh_frame;
	Elf *debug; /* until it is first needed, since opening it inflates all its sections */
	Dwarf *dwarf; /* which owns .debug_frame */
};

uint64_t live_frame_word(const struct live_frame *frame, uint64_t address)
{
	off_t offset = (off_t)(address + frame->memory_offset);
	uint64_t word = 0;

	return pread(frame->memory, &word, frame->word_size, offset) == frame->word_size ? word : 0;
}

struct elf_unwinder *elf_unwinder_new(const struct elf_file *file,
				      const struct elf_file *debug_file)
{
	struct elf_unwinder *unwinder = NEW(struct elf_unwinder);

	unwinder->eh_frame = dwarf_getcfi_elf(file->elf);
	unwinder->debug = (debug_file ?: file)->elf;
	return unwinder;
}

void elf_unwinder_free(struct elf_unwinder *unwinder)
{
	if (!unwinder)
		return;
	dwarf_cfi_end(unwinder->eh_frame);
	dwarf_end(unwinder->dwarf);
	free(unwinder);
}

static Dwarf_CFI *debug_frame(struct elf_unwinder *unwinder)
{
	if (unwinder->debug)
		unwinder->dwarf = dwarf_begin_elf(TAKE(unwinder->debug), DWARF_C_READ, NULL);
	return dwarf_getcfi(unwinder->dwarf);
}

static uint64_t register_value(const struct live_frame *frame, uint64_t number)
{
	return number < FRAME_REGISTER_COUNT ? frame->registers[number] : 0;
}

/* Knows the expressions that libdw makes of the plain rules, and gives 0 for any other. */
static uint64_t evaluate(const Dwarf_Op *steps, size_t count, const struct live_frame *frame,
			 uint64_t cfa)
{
	uint64_t address = 0;

	for (const Dwarf_Op *step = steps; step < steps + count; step++) {
		if (step->atom == DW_OP_call_frame_cfa)
			address = cfa;
		else if (step->atom == DW_OP_plus_uconst)
			address += step->number;
		else if (step->atom == DW_OP_regx)
			return register_value(frame, step->number);
		else
			return step->atom == DW_OP_stack_value ? address : 0;
	}
	return live_frame_word(frame, address);
}

static uint64_t callers_register(Dwarf_Frame *rules, int number, const struct live_frame *frame,
				 uint64_t cfa)
{
	Dwarf_Op room[3], *steps;
	size_t count;

	if (dwarf_frame_register(rules, number, room, &steps, &count))
		return 0;
	if (count)
		return evaluate(steps, count, frame, cfa);
	/* With no steps, NULL says that the value is the same, and `room` that it is lost. */
	return steps ? 0 : register_value(frame, (uint64_t)number);
}

bool elf_unwinder_step(struct elf_unwinder *unwinder, uint64_t address, unsigned stack_register,
		       struct live_frame *frame)
{
	AUTO_FREE Dwarf_Frame *rules = NULL;
	const struct live_frame callee = *frame;
	Dwarf_Op *base;
	size_t count;

	if (dwarf_cfi_addrframe(unwinder->eh_frame, address, &rules) &&
	    dwarf_cfi_addrframe(debug_frame(unwinder), address, &rules))
		return false;
	if (dwarf_frame_cfa(rules, &base, &count) || count != 1 || base->atom != DW_OP_bregx)
		return false;
	uint64_t cfa = register_value(&callee, base->number) + base->number2;

	for (int number = 0; number < FRAME_REGISTER_COUNT; number++)
		frame->registers[number] = callers_register(rules, number, &callee, cfa);
	frame->registers[stack_register] = cfa;
	frame->pc = register_value(frame, (uint64_t)dwarf_frame_info(rules, NULL, NULL, NULL));
	frame->was_interrupted = false;
	return true;
}
