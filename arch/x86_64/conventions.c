#include "arch/x86_64/conventions.h"

#include "arch/x86_64/sweep.h"

#define LONGEST_STACK_CHECK 32 /* bytes */
#define LONGEST_LOOK 8 /* instructions */

static const uint8_t *opcode_of(const struct x86_instruction *instruction)
{
	const uint8_t *opcode = instruction->bytes + (instruction->bytes[0] == 0x66);

	return opcode + ((*opcode & 0xf0) == 0x40);
}

/* mov, lea, push, pop and NOPs. */
static bool only_moves(const struct x86_instruction *instruction)
{
	uint8_t opcode = *opcode_of(instruction);

	return (opcode >= 0x88 && opcode <= 0x90) || (opcode & 0xf0) == 0x50 ||
	       (opcode & 0xf0) == 0xb0 || (opcode & 0xfe) == 0xc6;
}

static bool addresses_red_zone(const struct x86_instruction *instruction)
{
	const uint8_t *modrm = instruction->bytes + instruction->modrm_offset;

	return instruction->modrm_offset && (modrm[0] & 0xc7) == 0x44 && modrm[1] == 0x24 &&
	       (int8_t)modrm[2] < 0;
}

unsigned x86_inherited_state(struct x86_skimmer *skimmer, uint64_t start, uint64_t end,
			     unsigned asked)
{
	struct x86_instruction instruction = { 0 };
	unsigned inherited = 0;

	for (int i = 0; asked && i < LONGEST_LOOK && instruction.flow == X86_FLOW_NEXT &&
			x86_skim(skimmer, start, &instruction);
	     i++, start = x86_end(&instruction)) {
		uint8_t opcode = *opcode_of(&instruction) & 0xfe;

		if ((asked & X86_INHERITS_FLAGS) && !only_moves(&instruction)) {
			if (x86_reads_flags(&instruction))
				return X86_INHERITS_ANY;
			asked &= ~X86_INHERITS_FLAGS;
		}
		if ((asked & X86_INHERITS_RED_ZONE) && start < end &&
		    addresses_red_zone(&instruction)) {
			inherited = opcode == 0x88 || opcode == 0xc6 ? 0 : X86_INHERITS_RED_ZONE;
			asked &= ~X86_INHERITS_RED_ZONE;
		}
	}
	return inherited;
}

bool x86_calls_over_data(const struct elf_file *file, const struct x86_instruction *call,
			 uint64_t function_end)
{
	uint64_t target = x86_target(call);
	const uint8_t *bytes = target > x86_end(call) && target < function_end ?
				       elf_file_code(file, target, 2) :
				       NULL;

	return bytes && (bytes[bytes[0] == 0x41] & 0xf8) == 0x58;
}

bool x86_splits_stack(const struct elf_file *file, uint64_t start, uint64_t end)
{
	size_t size = (size_t)MIN(end - start, LONGEST_STACK_CHECK);
	const uint8_t *bytes = elf_file_code(file, start, size);

	/* It compares with %fs:0x70, unless the linker has put `stc` and a NOP there. */
	return bytes &&
	       (memmem(bytes, size, "\x25\x70\0\0\0", 5) ||
		x86_code_is(file, start + (x86_is_endbr(file, start) ? ENDBR_SIZE : 0), "\xf9", 1));
}

bool x86_loads_stack_pointer(const struct x86_instruction *instruction)
{
	const uint8_t *bytes = instruction->bytes;

	return instruction->size >= 3 && (bytes[0] & 0xfc) == 0x48 && bytes[1] == 0x8b &&
	       bytes[2] < 0xc0 && (bytes[2] & 0x38) == 0x20;
}
