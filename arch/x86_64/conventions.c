#include "arch/x86_64/conventions.h"

#define ESCAPE 0x0f
#define LONGEST_STACK_CHECK 32 /* bytes */
#define LONGEST_LOOK 8 /* instructions */

static const uint8_t *opcode_of(const struct x86_instruction *instruction)
{
	const uint8_t *opcode = instruction->bytes + (instruction->bytes[0] == 0x66);

	return opcode + ((*opcode & 0xf0) == 0x40);
}

static bool reads_flags(const struct x86_instruction *instruction)
{
	const uint8_t *opcode = opcode_of(instruction);

	if (instruction->flow == X86_FLOW_CONDITIONAL)
		return true;
	if (*opcode == ESCAPE)
		return (opcode[1] & 0xf0) == 0x40 || (opcode[1] & 0xf0) == 0x90; /* cmov, set */
	if ((*opcode & 0xfc) == 0x80)
		return (opcode[1] & 0x30) == 0x10; /* adc and sbb with a constant */
	/* adc, sbb, pushf, lahf, cmc */
	return (*opcode & 0xf0) == 0x10 || *opcode == 0x9c || *opcode == 0x9f || *opcode == 0xf5;
}

/* mov, lea, push, pop and NOPs. */
static bool only_moves(const struct x86_instruction *instruction)
{
	uint8_t opcode = *opcode_of(instruction);

	return (opcode >= 0x88 && opcode <= 0x90) || (opcode & 0xf0) == 0x50 ||
	       (opcode & 0xf0) == 0xb0 || (opcode & 0xfe) == 0xc6;
}

bool x86_takes_flags(struct x86_skimmer *skimmer, uint64_t address)
{
	struct x86_instruction instruction;

	for (int i = 0; i < LONGEST_LOOK && x86_skim(skimmer, address, &instruction); i++) {
		if (!only_moves(&instruction))
			return reads_flags(&instruction);
		address = x86_end(&instruction);
	}
	return false;
}

static bool addresses_red_zone(const struct x86_instruction *instruction)
{
	const uint8_t *modrm = instruction->bytes + instruction->modrm_offset;

	return instruction->modrm_offset && (modrm[0] & 0xc7) == 0x44 && modrm[1] == 0x24 &&
	       (int8_t)modrm[2] < 0;
}

unsigned x86_inherited_state(struct x86_skimmer *skimmer, uint64_t start, uint64_t end)
{
	struct x86_instruction instruction = { 0 };

	if (x86_takes_flags(skimmer, start))
		return X86_INHERITS_FLAGS | X86_INHERITS_RED_ZONE;
	for (int i = 0; i < LONGEST_LOOK && start < end && instruction.flow == X86_FLOW_NEXT &&
			x86_skim(skimmer, start, &instruction);
	     i++, start = x86_end(&instruction)) {
		uint8_t opcode = *opcode_of(&instruction) & 0xfe;

		if (addresses_red_zone(&instruction))
			return opcode == 0x88 || opcode == 0xc6 ? 0 : X86_INHERITS_RED_ZONE;
	}
	return 0;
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
