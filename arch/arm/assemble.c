#include "arch/arm/assemble.h"

static size_t encode(bool is_thumb, uint32_t arm, uint32_t thumb, uint8_t bytes[4])
{
	bool is_narrow = is_thumb && thumb <= UINT16_MAX;
	uint32_t word = !is_thumb ? arm : is_narrow ? thumb : thumb << 16 | thumb >> 16;

	memcpy(bytes, &word, sizeof(word));
	return is_narrow ? 2 : 4;
}

void arm_emit(struct arm_writer *writer, uint32_t arm, uint32_t thumb)
{
	uint8_t bytes[4];

	thunk_table_add(&writer->table, writer->emitter->code.count, &writer->rule);
	emit_bytes(writer->emitter, bytes, encode(writer->is_thumb, arm, thumb, bytes));
}

void arm_patch(const struct arm_writer *writer, uint64_t address, uint32_t arm, uint32_t thumb)
{
	uint8_t bytes[4];

	emit_patch(writer->emitter, address, bytes, encode(writer->is_thumb, arm, thumb, bytes));
}

void arm_begin_thunk(struct arm_writer *writer, bool is_thumb)
{
	VEC_RESIZE(&writer->emitter->code, ALIGN_UP(writer->emitter->code.count, 4));
	writer->is_thumb = is_thumb;
	writer->rule = (struct unwind_rule){ 0 };
}

/* A list in a wide instruction must have two registers. */
static void emit_transfer(struct arm_writer *writer, enum stack_change_kind kind, uint32_t mask)
{
	bool pops = kind == STACK_POP;
	uint32_t several = (pops ? 0xe8bd0000 : 0xe92d0000) | mask;
	uint32_t one = (uint32_t)__builtin_ctz(mask) << 12;
	uint32_t arm = mask & (mask - 1) ? several : (pops ? 0xe49d0004 : 0xe52d0004) | one;
	uint32_t wide = mask & (mask - 1) ? several : (pops ? 0xf85d0b04 : 0xf84d0d04) | one;

	arm_emit(writer, arm, mask > 0xff ? wide : (pops ? 0xbc00 : 0xb400) | mask);
	writer->rule = unwind_rule_after(writer->rule, (struct stack_change){ kind, mask });
}

void arm_emit_push(struct arm_writer *writer, uint32_t mask)
{
	emit_transfer(writer, STACK_PUSH, mask);
}

void arm_emit_pop(struct arm_writer *writer, uint32_t mask)
{
	if (mask)
		emit_transfer(writer, STACK_POP, mask);
}

/* movw, or movt if `is_top`. */
static void emit_half(struct arm_writer *writer, unsigned reg, uint32_t half, uint32_t is_top)
{
	arm_emit(writer, 0xe3000000 | is_top << 22 | half >> 12 << 16 | reg << 12 | (half & 0xfff),
		 0xf2400000 | is_top << 23 | half >> 12 << 16 | (half >> 11 & 1) << 26 |
			 (half >> 8 & 7) << 12 | reg << 8 | (half & 0xff));
}

/* `add reg, other` in Thumb, for any two registers. */
static uint32_t thumb_add(unsigned reg, unsigned other)
{
	return 0x4400 | reg >> 3 << 7 | other << 3 | (reg & 7);
}

static void emit_address(struct arm_writer *writer, unsigned reg, uint64_t address)
{
	uint64_t pc_at_add = emitter_here(writer->emitter) + 8 + (writer->is_thumb ? 4 : 8);
	uint32_t distance = (uint32_t)(address - pc_at_add);

	emit_half(writer, reg, distance & 0xffff, false);
	emit_half(writer, reg, distance >> 16, true);
	arm_emit(writer, 0xe08f0000 | reg << 12 | reg, thumb_add(reg, ARM_PC));
}

static uint32_t jump_bits(bool is_thumb, uint64_t address, uint64_t target)
{
	uint32_t offset = (uint32_t)(target - address) - (is_thumb ? 4 : 8), sign = offset >> 31;

	if (!is_thumb)
		return 0xea000000 | (offset >> 2 & 0xffffff);
	return 0xf0009000 | sign << 26 | (offset >> 12 & 0x3ff) << 16 |
	       ((offset >> 23 ^ sign ^ 1) & 1) << 13 | ((offset >> 22 ^ sign ^ 1) & 1) << 11 |
	       (offset >> 1 & 0x7ff);
}

void arm_emit_jump(struct arm_writer *writer, uint64_t target)
{
	uint32_t bits = jump_bits(writer->is_thumb, emitter_here(writer->emitter), target);

	arm_emit(writer, bits, bits);
}

void arm_emit_jump_through(struct arm_writer *writer, uint64_t pointer)
{
	emit_address(writer, ARM_IP, pointer);
	arm_emit(writer, 0xe59cf000, 0xf8dcf000); /* ldr pc, [ip] */
}

void arm_emit_call(struct arm_writer *writer, uint64_t target)
{
	uint32_t bits = jump_bits(writer->is_thumb, emitter_here(writer->emitter), target);

	arm_emit(writer, bits | 1U << 24, bits | 1U << 14);
}

void arm_patch_jump(const struct arm_writer *writer, uint64_t address, uint64_t target,
		    unsigned condition)
{
	uint32_t bits = jump_bits(writer->is_thumb, address, target);

	arm_patch(writer, address, arm_with_field(bits, 28, condition), bits);
}

void arm_patch_short_jump(const struct arm_writer *writer, uint64_t address, uint64_t target)
{
	arm_patch(writer, address, 0, 0xe000 | ((uint32_t)(target - address - 4) >> 1 & 0x7ff));
}

void arm_retarget(const struct arm_writer *writer, size_t offset, uint64_t target)
{
	struct emitter *emitter = writer->emitter;
	uint32_t bits = jump_bits(writer->is_thumb, emitter->code_address + offset, target);

	encode(writer->is_thumb, bits, bits, emitter->code.items + offset);
}

size_t arm_begin_if_taken(struct arm_writer *writer, const struct arm_instruction *instruction)
{
	size_t begun = writer->emitter->code.count;
	uint32_t opposite = instruction->condition ^ 1;

	if (instruction->kind == ARM_JUMP_ON_ZERO)
		arm_emit(writer, 0, (instruction->bits & 0xfd07) ^ 0x0800);
	else if (instruction->condition != ARM_ALWAYS)
		arm_emit(writer, opposite << 28 | 0x0a000000, 0xd000 | opposite << 8);
	else
		return SIZE_MAX;
	return begun;
}

void arm_end_if(const struct arm_writer *writer, size_t begun)
{
	if (begun == SIZE_MAX)
		return;
	uint8_t *branch = writer->emitter->code.items + begun;
	size_t steps = (writer->emitter->code.count - begun) / (writer->is_thumb ? 2 : 4) - 2;

	if (writer->is_thumb && branch[1] >> 4 == 0xb) { /* cbz, cbnz */
		branch[0] |= (uint8_t)(steps << 3);
		branch[1] |= (uint8_t)(steps >> 5 << 1);
	} else {
		branch[0] = (uint8_t)steps;
	}
}

/*
 * Goes anywhere, in either instruction set, with no register to spare. It takes the same room, and
 * the same unwind entries, wherever the area lies.
 */
static void emit_far_jump(struct arm_writer *writer, uint64_t target)
{
	size_t start = writer->emitter->code.count;
	uint32_t distance = (uint32_t)(target - emitter_here(writer->emitter));
	uint32_t reach = ARM_JUMP_REACH - 2 * ARM_JUMP_SIZE;
	struct unwind_rule rule = writer->rule;

	arm_emit(writer, 0xe92d0003, 0xb403); /* push {r0, r1} */
	writer->rule = unwind_rule_after(rule, (struct stack_change){ STACK_GROW, 8 });
	emit_address(writer, 0, target);
	arm_emit(writer, 0xe58d0004, 0x9001); /* str r0, [sp, #4] */
	arm_emit(writer, 0xe8bd8001, 0xbd01); /* pop {r0, pc} */
	writer->rule = rule;
	if (distance + reach < 2 * reach && (target & 1) == writer->is_thumb)
		arm_retarget(writer, start, target & ~(uint64_t)1);
}

/* An instruction that reads pc, with a register that holds `value` in its place. */
struct substitute {
	uint32_t bits;
	uint32_t value;
};

static bool field_is_pc(uint32_t bits, unsigned shift)
{
	return arm_field(bits, shift) == ARM_PC;
}

static bool substitute_arm(uint32_t bits, unsigned reg, struct substitute *out)
{
	bool is_arithmetic = (bits & 0x0c000000) == 0,
	     is_transfer = (bits & 0x0c000000) == 0x04000000;
	bool is_vldr = (bits & 0x0f300e00) == 0x0d100a00;
	bool has_short_offset = (bits & 0x00400090) == 0x00400090; /* ldrh, ldrd and their kin */
	bool has_rm = is_transfer ? bits >> 25 & 1 :
				    is_arithmetic && !(bits >> 25 & 1) && !has_short_offset;

	if (!is_vldr && (!(is_arithmetic || is_transfer) || field_is_pc(bits, 12)))
		return false;
	out->bits = field_is_pc(bits, 16) ? arm_with_field(bits, 16, reg) : bits;
	if (has_rm && field_is_pc(bits, 0))
		out->bits = arm_with_field(out->bits, 0, reg);
	return out->bits != bits;
}

static bool substitute_narrow(uint32_t bits, unsigned reg, struct substitute *out)
{
	if ((bits & 0xfd78) == 0x4478) { /* add or mov */
		out->bits = arm_with_field(bits, 3, reg);
		return true;
	}
	out->value = ALIGN_DOWN(out->value, 4) + (bits & 0xff) * 4;
	/* `ldr rT, [reg]` for a literal, and `mov rD, reg` for adr. */
	out->bits = ((bits & 0xf800) == 0x4800 ? 0x6800 : 0x4600) | reg << 3 | (bits >> 8 & 7);
	return (bits & 0xf800) == 0x4800 || (bits & 0xf800) == 0xa000;
}

static bool substitute_wide(uint32_t bits, unsigned reg, struct substitute *out)
{
	const uint32_t adds_offset = 1U << 23;

	out->value = ALIGN_DOWN(out->value, 4);
	out->bits = arm_with_field(bits, 16, reg);
	if ((bits & 0xfe1f0000) == 0xf81f0000) { /* a load, which from a register cannot subtract */
		out->value += bits & adds_offset ? bits & 0xfff : -(bits & 0xfff);
		out->bits = (out->bits & ~0xfffU) | adds_offset;
		return true;
	}
	return (bits & 0xfb5f8000) == 0xf20f0000 || /* adr */
	       (bits & 0xff7f0000) == 0xe95f0000 || /* ldrd */
	       (bits & 0xff3f0e00) == 0xed1f0a00; /* vldr */
}

static bool substitute(const struct arm_instruction *instruction, unsigned reg,
		       struct substitute *out)
{
	out->value = arm_pc(instruction);
	if (!instruction->is_thumb)
		return substitute_arm(instruction->bits, reg, out);
	return instruction->size == 2 ? substitute_narrow(instruction->bits, reg, out) :
					substitute_wide(instruction->bits, reg, out);
}

/* A low register that no field names, nor the second of an ARM ldrd. */
static unsigned spare_register(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;
	uint32_t named = 1U << (bits & 7) | 1U << (bits >> 8 & 7) | 3U << (bits >> 12 & 7) |
			 1U << (bits >> 16 & 7);

	return (unsigned)__builtin_ctz(~named);
}

/* A moved instruction that reads pc runs with a word pushed. */
static bool names_sp(const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	if (instruction->is_thumb)
		return arm_stack_change(instruction).kind != STACK_UNCHANGED || bits == 0x45fd;
	return !instruction->literal_size ?
		       arm_field(bits, 16) == ARM_SP || arm_field(bits, 12) == ARM_SP ||
			       (bits & 15) == ARM_SP :
		       arm_stack_change(instruction).kind != STACK_UNCHANGED;
}

bool arm_can_move(const struct arm_instruction *instruction)
{
	struct substitute unused;

	if (instruction->kind == ARM_READS_PC)
		return !names_sp(instruction) && substitute(instruction, 0, &unused);
	if (instruction->kind == ARM_CALL_REGISTER)
		return arm_field(instruction->bits, instruction->is_thumb ? 3 : 0) != ARM_LR;
	return instruction->kind != ARM_COMPUTED_JUMP;
}

static void move_pc_reader(struct arm_writer *writer, const struct arm_instruction *instruction)
{
	unsigned spare = spare_register(instruction);
	struct substitute changed = { 0 };

	substitute(instruction, spare, &changed);
	arm_emit_push(writer, 1U << spare);
	emit_address(writer, spare, changed.value);
	arm_emit(writer, changed.bits, changed.bits);
	arm_emit_pop(writer, 1U << spare);
}

static void move_unchanged(struct arm_writer *writer, const struct arm_instruction *instruction)
{
	/* Outside an IT block, many narrow instructions would set the flags. */
	if (writer->is_thumb && instruction->condition != ARM_ALWAYS)
		arm_emit(writer, 0, 0xbf08 | (uint32_t)instruction->condition << 4);
	emitter_note_origin(writer->emitter, instruction->address, false);
	arm_emit(writer, instruction->bits, instruction->bits);
}

size_t arm_move(struct arm_writer *writer, const struct arm_instruction *instruction)
{
	uint32_t bits = instruction->bits;

	if (instruction->kind == ARM_IF_THEN)
		return 0;
	if (instruction->kind != ARM_READS_PC && !arm_is_call(instruction) &&
	    !arm_is_jump(instruction)) {
		move_unchanged(writer, instruction);
		return 0;
	}

	size_t begun = arm_begin_if_taken(writer, instruction);

	if (arm_is_call(instruction))
		emit_address(writer, ARM_LR, arm_end(instruction) | writer->is_thumb);

	size_t jump = writer->emitter->code.count;

	if (instruction->kind == ARM_READS_PC)
		move_pc_reader(writer, instruction);
	else if (instruction->kind == ARM_CALL_REGISTER)
		arm_emit(writer, bits & ~0x20U, bits & ~0x80U); /* bx */
	else
		emit_far_jump(writer, instruction->target);
	arm_end_if(writer, begun);
	return jump;
}
